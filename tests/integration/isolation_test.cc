// What one user, session or kernel can reach of another's.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <absl/cleanup/cleanup.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/shared_memory.h"
#include "server/compile/confinement.h"
#include "tests/doubles/scoped_variable.h"
#include "tests/integration/cpu_daemon.h"
#include "tests/integration/raw_session.h"

namespace kiln::testing {
namespace {

using enum absl::StatusCode;

// In /tmp, since a socket's path must be short.
class OpenFolder {
 public:
  OpenFolder() {
    REQUIRE(mkdtemp(path.data()) != nullptr);
    chmod(path.c_str(), 0755);
  }
  ~OpenFolder() { std::filesystem::remove_all(path); }

  std::string path = "/tmp/kiln-test-XXXXXX";
};

TEST_CASE("a group's members may open sessions, are each a tenant, and are not operators") {
  constexpr uid_t kGuest = 54321;
  constexpr gid_t kGroup = 54322;
  const OpenFolder folder;
  if (geteuid() != 0 || chown(folder.path.c_str(), 0, kGroup) != 0) {
    SKIP("only root can call as another user");
  }
  const std::string address = Format("unix://{}/kiln.sock", folder.path);
  const LocalDaemon daemon = StartOnCpu({"--listen", address, "--group", std::to_string(kGroup)});
  const auto as_guest = [](gid_t group, const auto& call) {
    REQUIRE((setegid(group) == 0 && seteuid(kGuest) == 0));
    const absl::Cleanup back = [] { CHECK((seteuid(0) == 0 && setegid(0) == 0)); };
    return call();
  };

  std::vector<Session> sessions;
  for (const bool local : {true, false}) {
    const auto connect = [&] { return Connect({.address = address, .shared_memory = local}); };
    CheckFails(as_guest(kGroup + 1, connect), kUnavailable, {"permission", "the group 54322"});
    sessions.push_back(Ok(as_guest(kGroup, connect)));
    sessions.push_back(Ok(connect()));
  }
  const auto listed = Ok(ListSessions(address)).sessions;
  CHECK(std::ranges::equal(listed, std::array{"54321", "root", "54321", "root"}, {},
                           &SessionSummary::user));
  CHECK(listed.at(0).tenant == "user:54321");
  CHECK(std::ranges::equal(Ok(as_guest(kGroup, [&] { return ListSessions(address); })).sessions,
                           std::array{1, 3}, {}, &SessionSummary::number));
  CHECK(listed.at(0).process == static_cast<uint32_t>(getpid()));
  CheckFails(as_guest(kGroup, [&] { return EndSession(2, address); }), kPermissionDenied);
  for (const Session& session : sessions) Ok(session.Wait());
  const auto served = Ok(ListSessions(address)).sessions;
  CHECK(served.at(0).worker_process == served.at(2).worker_process);
  CHECK(served.at(0).worker_process != served.at(1).worker_process);
}

TEST_CASE("a client cannot shrink the memory that it shares with its worker") {
  const LocalDaemon daemon = StartOnCpu();
  RawSession session(daemon.address());
  const UniqueFd slab = session.SlabOf(session.CreateBuffer(4));
  for (const UniqueFd* memory : {&session.memory(), &slab}) {
    CHECK((ftruncate(memory->get(), 0) != 0 && errno == EPERM));
  }
  session.CreateBuffer(4);
}

TEST_CASE("a worker's core dump leaves out the memory that it shares") {
  constexpr int kSharedKinds = 0b1'0100'1010;  // Anonymous, files, huge pages and DAX; see core(5).
  const LocalDaemon daemon = StartOnCpu();
  Ok(Connect({.address = daemon.address()}));
  int dumped_kinds = kSharedKinds;
  std::ifstream(Format("/proc/{}/coredump_filter", WorkerOf(daemon))) >> std::hex >> dumped_kinds;
  CHECK((dumped_kinds & kSharedKinds) == 0);
}

TEST_CASE("all of a new slab is zero, whatever the driver left in it") {
  const ScopedVariable dirty("KILN_FAKE_HIP_DIRTY", "1");
  const LocalDaemon daemon = Ok(LocalDaemon::Start({.flags = {"--backends", "hip"}}));
  RawSession session(daemon.address());
  // The stand-in's slabs are host memory.
  const Mapping slab = Ok(Mapping::Of(session.SlabOf(session.CreateBuffer(4))));
  REQUIRE(slab.size_bytes() > 4);
  CHECK(std::cmp_equal(std::count(slab.data(), slab.data() + slab.size_bytes(), std::byte()),
                       slab.size_bytes()));
}

TEST_CASE("a kernel on the CPU cannot open files, even while it is loaded") {
  if (!compile::CanConfine()) SKIP("this kernel has no Landlock");
  const OpenFolder folder;
  std::ofstream(folder.path + "/notes") << "swordfish";
  const LocalDaemon daemon = StartOnCpu();
  const Session session = Ok(Connect({.address = daemon.address()}));
  const std::string source = Format(R"slang(
    int Open(int how) {{
      __requirePrelude(R"(
        extern "C" int open(const char*, int, ...);
        static const int early = open("{0}/notes", 0);
        static int Try(int how) {{
          return how == 0 ? early : how == 1 ? open("{0}/notes", 0)
               : how == 2 ? open("{0}/new", 0101, 0600) : open("/proc/meminfo", 0);
        }}
      )");
      __intrinsic_asm "Try($0)";
    }}
    [shader("compute")] [numthreads(4, 1, 1)]
    void pry(uint3 id : SV_DispatchThreadID, RWStructuredBuffer<int> opened) {{
      opened[id.x] = Open(id.x) >= 0 ? 1 : 0;
    }})slang",
                                    folder.path);
  const Buffer opened = Ok(session.CreateBuffer(16));
  Ok(session.Dispatch(Ok(session.Compile(source)), {4}, {{"opened", opened}}));
  CHECK(Ok(opened.Read<int>()) == std::vector{0, 0, 0, 1});  // The last is the worker's own need.
}

}  // namespace
}  // namespace kiln::testing
