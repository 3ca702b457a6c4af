// The seccomp filter of confinement.h. It names what is refused, since drivers' needs are not
// known.

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/compile/confinement.h"

namespace kiln::compile {
namespace {

// The headers of the oldest glibc lack these.
constexpr uint32_t kFchmodat2 = 452;
constexpr uint32_t kSetxattrat = 463;
constexpr uint32_t kRemovexattrat = 466;

constexpr auto kRefusedCalls = std::to_array<uint32_t>({
    // Other processes.
    SYS_ptrace,
    SYS_process_vm_readv,
    SYS_process_vm_writev,
    SYS_pidfd_getfd,
    SYS_pidfd_send_signal,
    SYS_tkill,
    SYS_perf_event_open,
    SYS_bpf,
    SYS_setns,
    SYS_unshare,
    // Ways round this filter and round Landlock, and the user's keys.
    SYS_io_uring_setup,
    SYS_open_by_handle_at,
    SYS_truncate,
    SYS_keyctl,
    SYS_add_key,
    SYS_request_key,
    // Landlock does not cover a file's mode and owner.
    SYS_chmod,
    SYS_fchmod,
    SYS_fchmodat,
    kFchmodat2,
    SYS_chown,
    SYS_fchown,
    SYS_lchown,
    SYS_fchownat,
    SYS_setxattr,
    SYS_lsetxattr,
    SYS_fsetxattr,
    kSetxattrat,
    SYS_removexattr,
    SYS_lremovexattr,
    SYS_fremovexattr,
    kRemovexattrat,
});

// A program of classic BPF, whose rules are tried in order. What none decides is allowed.
class Filter {
 public:
  enum class When : uint8_t { kAmong, kNotAmong };

  Filter() {
    // Calls by the conventions of i386 and x32 have other numbers.
    Load(offsetof(seccomp_data, arch));
    code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0));
    Fail(ENOSYS);
    Load(offsetof(seccomp_data, nr));
    code_.push_back(BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, __X32_SYSCALL_BIT, 0, 1));
    Fail(ENOSYS);
  }

  void Refuse(uint32_t call, uint32_t error = EPERM) {
    code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    Fail(error);
  }

  // By the bits of `mask` in one of its arguments, which is an int.
  void RefuseIf(uint32_t call, uint32_t argument, When when, std::initializer_list<uint32_t> values,
                uint32_t mask = UINT32_MAX) {
    auto left = static_cast<uint8_t>(values.size());
    code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, static_cast<uint8_t>(left + 4)));
    Load(offsetof(seccomp_data, args) + (argument * sizeof(uint64_t)));
    code_.push_back(BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask));
    for (const uint32_t value : values) {
      --left;
      const auto if_equal = static_cast<uint8_t>(when == When::kAmong ? left : left + 1);
      const uint8_t otherwise = when == When::kAmong && left == 0 ? 1 : 0;
      code_.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, otherwise));
    }
    Fail(EPERM);
    Load(offsetof(seccomp_data, nr));
  }

  absl::Status Install() && {
    code_.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
    const sock_fprog program = {static_cast<uint16_t>(code_.size()), code_.data()};
    // Without the flag, Linux before 5.16 would turn off speculation that the CPU's kernels gain
    // by.
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
        (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_SPEC_ALLOW, &program) ==
             0 ||
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0)) {
      return absl::OkStatus();
    }
    return SystemError("cannot use seccomp");
  }

 private:
  void Load(uint32_t offset) { code_.push_back(BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offset)); }
  void Fail(uint32_t error) {
    code_.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error));
  }

  std::vector<sock_filter> code_;
};

}  // namespace

bool CanFilterSystemCalls() {
  // A kernel that has filters gets as far as reading this one.
  return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, nullptr) != 0 && errno == EFAULT;
}

absl::Status FilterSystemCalls() {
  using enum Filter::When;
  if (!CanFilterSystemCalls()) return absl::OkStatus();
  constexpr uint32_t kSocketTypeBits = 0xf;
  const auto self = static_cast<uint32_t>(getpid());
  Filter filter;
  // A descriptor's owner is sent signals, and a terminal's input goes to its shell.
  filter.RefuseIf(SYS_ioctl, 1, kAmong, {FIOSETOWN, SIOCSPGRP, TIOCSTI});
  filter.RefuseIf(SYS_fcntl, 1, kAmong, {F_SETOWN, F_SETOWN_EX});
  for (const uint32_t call : kRefusedCalls) filter.Refuse(call);
  for (const uint32_t call : {SYS_kill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo}) {
    filter.RefuseIf(call, 0, kNotAmong, {self});
  }
  filter.RefuseIf(SYS_prlimit64, 0, kNotAmong, {0, self});
  // NVIDIA's driver does not start unless it can listen on a Unix socket, and look for MPS's. This
  // error is what it gets where there is no MPS. A socket of datagrams would need no connection.
  filter.Refuse(SYS_connect, ENOENT);
  for (const uint32_t call : {SYS_socket, SYS_socketpair}) {
    filter.RefuseIf(call, 0, kNotAmong, {AF_UNIX});
    filter.RefuseIf(call, 1, kNotAmong, {SOCK_STREAM, SOCK_SEQPACKET}, kSocketTypeBits);
  }
  return std::move(filter).Install();
}

}  // namespace kiln::compile
