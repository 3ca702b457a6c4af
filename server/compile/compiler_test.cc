// The cache, and the lives of compiler children.

#include "server/compile/compiler.h"

#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <functional>
#include <optional>
#include <set>
#include <thread>
#include <vector>

#include <catch2/generators/catch_generators.hpp>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/child_process.h"
#include "base/message_socket.h"
#include "server/compile/common/files.h"
#include "server/compile/confinement.h"
#include "server/compile/kernel_cache.h"
#include "server/compile/test_compiler.h"
#include "tests/status_matchers.h"

namespace kiln::compile::testing {
namespace {

namespace fs = std::filesystem;
using kiln::testing::CheckFails;
using kiln::testing::Ok;
using enum absl::StatusCode;
using enum Compiler::Origin;
using namespace std::chrono_literals;

v1::KernelSource Storing(int value) {
  return SourceOf(Format(R"([shader("compute")] [numthreads(1, 1, 1)]
      void store(RWStructuredBuffer<int> result) {{ result[0] = {}; }})",
                         value));
}

// A kernel that puts `text` into the C++ that Slang generates.
v1::KernelSource Smuggling(std::string_view text) {
  return SourceOf(Format(R"slang([shader("compute")] [numthreads(1, 1, 1)]
      void smuggle() {{ __requirePrelude(R"({})"); }})slang",
                         text));
}

// Its macro expands to 2^60 copies of nothing.
v1::KernelSource Endless() {
  std::string text = "#define M0\n";
  for (int i = 1; i <= 60; ++i) text += Format("#define M{0} M{1} M{1}\n", i, i - 1);
  return Smuggling(text + "M60\n");
}

class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// Gives children a folder of the test's own, by which the test can tell them from other processes.
class Scratch {
 public:
  const fs::path& path() const { return folder_.path(); }

  // Those whose command names the folder: children, and the compilers that they run.
  std::vector<pid_t> Processes(std::string_view program = "") const {
    std::vector<pid_t> ids;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      const std::string command = ReadFile(entry.path() / "cmdline").value_or("");
      if (command.contains(path().native()) && command.contains(program)) {
        ids.push_back(std::stoi(entry.path().filename()));
      }
    }
    return ids;
  }

  void AwaitEndlessCompile() const {
    while (Processes("kernel.cc").empty()) std::this_thread::sleep_for(10ms);
  }

  void CheckNothingIsLeft() const {
    for (int i = 0; i < 1000 && !Processes().empty(); ++i) std::this_thread::sleep_for(10ms);
    CHECK(Processes().empty());
    CHECK(fs::is_empty(path()));
  }

 private:
  TemporaryFolder folder_ = Ok(TemporaryFolder::Create());
  ScopedVariable variable_{"TMPDIR", folder_.path()};
};

// kiln-compiler finds Slang by a relative path, which fails for a copy of it.
fs::path SlangFolder() {
  for (const auto& entry : fs::recursive_directory_iterator(".")) {
    if (entry.path().filename().string().starts_with("libslang"))
      return fs::absolute(entry.path().parent_path());
  }
  return {};
}

TEST_CASE("every input is part of the key") {
  using Source = v1::KernelSource;
  const std::vector<std::function<void(Source&)>> changes = {
      [](Source&) {},
      [](Source& s) { s.set_source("b"); },
      [](Source& s) { s.set_entry("b"); },
      [](Source& s) { s.set_file_name("b"); },
      [](Source& s) { (*s.mutable_files())["a"] = "b"; },
      [](Source& s) { (*s.mutable_files())["a"] = "c"; },
      [](Source& s) { (*s.mutable_files())["ab"] = ""; },
      [](Source& s) { (*s.mutable_defines())["a"] = "b"; },
      [](Source& s) { (*s.mutable_defines())["a"] = "c"; },
      [](Source& s) { s.mutable_options()->set_unchecked(true); },
      [](Source& s) { s.mutable_options()->set_fast_math(true); },
      [](Source& s) { (*s.mutable_constants())["a"] = "b"; },
      [](Source& s) { (*s.mutable_types())["a"].set_type("b"); },
      [](Source& s) { s.add_generic_arguments("a"); },
      [](Source& s) { s.add_conformances()->set_type("a"); },
  };
  std::set<std::string> keys = {CacheKey("another toolchain", SourceOf("a"))};
  for (const auto& change : changes) {
    Source source = SourceOf("a");
    change(source);
    CHECK(keys.insert(CacheKey("toolchain", source)).second);
  }
}

TEST_CASE("the order of defines is no part of the key") {
  v1::KernelSource rising;
  v1::KernelSource falling;
  for (int i = 0; i < 100; ++i) {
    (*rising.mutable_defines())[Format("D{}", i)] = "1";
    (*falling.mutable_defines())[Format("D{}", 99 - i)] = "1";
  }
  CHECK(CacheKey("toolchain", rising) == CacheKey("toolchain", falling));
}

TEST_CASE("the target, the toolchain and Kiln's own compiler are part of the key") {
  const auto key_with = [](const Compiler::Options& options) {
    Compiler compiler(options);
    return Ok(Compile(compiler, Storing(1))).kernel->key();
  };
  const std::string plain = key_with(OptionsFor(kCpu));
  CHECK(key_with(OptionsFor(kCuda)) != key_with(OptionsFor({"cuda", "sm_80"})));

  const Scratch scratch;
  Compiler::Options rebuilt = OptionsFor(kCpu);
  const std::string program = Ok(ReadFile(rebuilt.program));
  const ScopedVariable libraries("LD_LIBRARY_PATH", SlangFolder());
  rebuilt.program = scratch.path() / "rebuilt";
  Ok(WriteFile(rebuilt.program, program + "changed"));
  fs::permissions(rebuilt.program, fs::perms::owner_all);
  CHECK(key_with(rebuilt) != plain);

  const char* cxx = std::getenv("CXX");
  const ScopedVariable other("CXX", Format("{} -mno-sse4", cxx != nullptr ? cxx : "c++"));
  CHECK(key_with(OptionsFor(kCpu)) != plain);
}

KernelCache::Kernel Named(std::string key) {
  auto kernel = std::make_shared<internal::CompiledKernel>();
  kernel->set_key(std::move(key));
  kernel->set_code(std::string(1000, 'x'));
  return kernel;
}

TEST_CASE("memory keeps the kernels that were used last") {
  KernelCache cache("", 2500, 0);
  cache.Store(Named("a"));
  cache.Store(Named("b"));
  CHECK(cache.FindInMemory("a"));
  cache.Store(Named("c"));
  CHECK(cache.FindInMemory("a"));
  CHECK_FALSE(cache.FindInMemory("b"));
  CHECK(cache.FindInMemory("c"));
}

TEST_CASE(
    "the folder keeps the kernels that any daemon used last, and files that are not kernels") {
  const TemporaryFolder folder = Ok(TemporaryFolder::Create());
  const auto key = [](char digit) { return std::string(64, digit); };
  const auto age = [&](const std::string& name, int hours) {
    fs::last_write_time(folder.path() / name,
                        fs::file_time_type::clock::now() - std::chrono::hours(hours));
  };
  constexpr uint64_t kRoomForThree = 4000;
  KernelCache first(folder.path(), 0, kRoomForThree);
  KernelCache second(folder.path(), 0, kRoomForThree);
  for (const char digit : {'1', '2', '3'}) {
    first.Store(Named(key(digit)));
    age(key(digit), '4' - digit);
  }
  const std::string draft = key('9') + ".aBcDeF";
  for (const std::string& name : {draft, std::string("notes.txt")}) {
    Ok(WriteFile(folder.path() / name, std::string(5000, 'x')));
    age(name, 9);
  }

  CHECK(second.FindOnDisk(key('1')));
  second.Store(Named(key('4')));
  std::set<std::string> names;
  for (const auto& entry : fs::directory_iterator(folder.path()))
    names.insert(entry.path().filename());
  CHECK(names == std::set<std::string>{key('1'), key('3'), key('4'), "notes.txt"});
}

TEST_CASE("daemons that store and trim at once find only whole kernels") {
  const TemporaryFolder folder = Ok(TemporaryFolder::Create());
  std::atomic<int> wrong = 0;
  const auto churn = [&] {
    KernelCache cache(folder.path(), 0, 4000);
    for (int i = 0; i < 200; ++i) {
      const KernelCache::Kernel kernel = Named(std::string(64, "0123456"[i % 7]));
      cache.Store(kernel);
      const KernelCache::Kernel found = cache.FindOnDisk(kernel->key());
      if (found != nullptr && found->code() != kernel->code()) ++wrong;
    }
  };
  {
    const std::array threads = {std::jthread(churn), std::jthread(churn), std::jthread(churn)};
  }
  CHECK(wrong == 0);
  CHECK(std::distance(fs::directory_iterator(folder.path()), {}) <= 3);
}

TEST_CASE("a kernel is found on disk, unless its entry is damaged") {
  const TemporaryFolder folder = Ok(TemporaryFolder::Create());
  Compiler::Options options = OptionsFor(kCuda);
  options.cache_folder = folder.path() / "new" / "cache";
  options.cache_memory_bytes = 0;
  Compiler first(options);
  const auto kernel = Ok(Compile(first, Storing(1))).kernel;
  const auto other = Ok(Compile(first, Storing(2))).kernel;

  options.cache_memory_bytes = 1 << 20;
  Compiler second(options);
  const Compiler::Result found = Ok(Compile(second, Storing(1)));
  CHECK(found.origin == kDisk);
  CHECK(found.kernel->SerializeAsString() == kernel->SerializeAsString());
  CHECK(Ok(Compile(second, Storing(1))).origin == kMemory);
  CHECK(second.statistics().compiles == 0);
  CHECK(second.statistics().disk_hits == 1);

  const fs::path entry = options.cache_folder / kernel->key();
  const std::string good = Ok(ReadFile(entry));
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;
  for (const std::string& bad : {std::string(), good.substr(0, good.size() / 2), flipped,
                                 Ok(ReadFile(options.cache_folder / other->key()))}) {
    Ok(WriteFile(entry, bad));
    CHECK(Ok(Compile(first, Storing(1))).origin == kCompiled);
    CHECK(Ok(Compile(first, Storing(1))).origin == kDisk);
  }
}

TEST_CASE("a cache folder that cannot be made costs only speed") {
  Compiler::Options options = OptionsFor(kCuda);
  options.cache_folder = "/dev/null/cache";
  Compiler compiler(options);
  CHECK(Ok(Compile(compiler, Storing(1))).origin == kCompiled);
  CHECK(Ok(Compile(compiler, Storing(1))).origin == kMemory);
}

TEST_CASE("a cache folder that is full costs only speed, and keeps no part of an entry") {
  const TemporaryFolder folder = Ok(TemporaryFolder::Create());
  const std::string key(64, '1');
  KernelCache cache(folder.path(), 1 << 20, 1 << 20);
  // A limit on the size of files has a write stop half way, as a full disk does.
  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight = {.rlim_cur = 500, .rlim_max = usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  cache.Store(Named(key));
  setrlimit(RLIMIT_FSIZE, &usual);
  CHECK(cache.FindInMemory(key));
  CHECK(fs::is_empty(folder.path()));
}

TEST_CASE("equal requests at once compile once, and different ones each") {
  Compiler compiler(OptionsFor(kCuda));
  std::vector<FutureResult> results;
  results.reserve(48);
  for (int i = 0; i < 48; ++i) results.push_back(StartCompile(compiler, Storing(i % 3)));
  std::set<std::string> codes;
  for (FutureResult& result : results) codes.insert(Ok(result.get()).kernel->code());
  CHECK(codes.size() == 3);
  CHECK(compiler.statistics().compiles == 3);
  CHECK(compiler.statistics().memory_hits == 45);
}

TEST_CASE("a child stays for its share of compiles") {
  const Scratch scratch;
  Compiler::Options options = OptionsFor(kCuda);
  options.compiles_per_child = 3;
  Compiler compiler(options);
  CHECK(scratch.Processes().empty());
  Ok(Compile(compiler, Storing(1)));
  const std::vector<pid_t> child = scratch.Processes();
  CHECK(child.size() == 1);
  CheckFails(Compile(compiler, SourceOf("nonsense")), kInvalidArgument);
  CHECK(scratch.Processes() == child);
  Ok(Compile(compiler, Storing(2)));
  scratch.CheckNothingIsLeft();
}

TEST_CASE("a child that warms up takes the first compile, and is replaced unasked") {
  const Scratch scratch;
  const auto await_child_other_than = [&](const std::vector<pid_t>& old) {
    std::vector<pid_t> now;
    while ((now = scratch.Processes()).empty() || now == old) std::this_thread::sleep_for(10ms);
    return now;
  };
  Compiler::Options options = OptionsFor(kCuda);
  options.compiles_per_child = 4;  // Warming up takes two.
  Compiler compiler(options);
  compiler.WarmUp();
  const std::vector<pid_t> warm = await_child_other_than({});
  CHECK(Ok(Compile(compiler, Storing(1))).origin == kCompiled);
  CHECK(scratch.Processes() == warm);
  CHECK(compiler.statistics().compiles == 1);
  Ok(Compile(compiler, Storing(2)));
  CHECK(await_child_other_than(warm).size() == 1);
}

TEST_CASE("an endless compile delays no cache hit, and its child's death fails only it") {
  const Scratch scratch;
  Compiler::Options options = OptionsFor(kCpu);
  options.max_children = 1;
  Compiler compiler(options);
  Ok(Compile(compiler, Storing(1)));
  const pid_t child = scratch.Processes().at(0);
  FutureResult endless = StartCompile(compiler, Endless());
  scratch.AwaitEndlessCompile();
  FutureResult queued = StartCompile(compiler, Storing(2));
  CHECK(Ok(Compile(compiler, Storing(1))).origin == kMemory);

  kill(child, SIGABRT);
  CheckFails(endless.get(), kInternal, {"SIGABRT"});
  CHECK(Ok(queued.get()).origin == kCompiled);

  const pid_t idle = scratch.Processes().at(0);
  kill(idle, SIGKILL);
  siginfo_t ended = {};
  waitid(P_PID, idle, &ended, WEXITED | WNOWAIT);
  CHECK(Ok(Compile(compiler, Storing(3))).origin == kCompiled);
}

TEST_CASE("a compile ends at the time limit") {
  const Scratch scratch;
  Compiler::Options options = OptionsFor(kCpu);
  options.time_limit = 3s;
  Compiler compiler(options);
  CheckFails(Compile(compiler, Endless()), kDeadlineExceeded, {"3000 ms"});
  scratch.CheckNothingIsLeft();
}

TEST_CASE("the daemon's own kernels outlast the time limit") {
  Compiler::Options options = OptionsFor(kCpu);
  options.time_limit = 3s;
  Compiler compiler(options);
  std::stop_source give_up;
  std::promise<absl::Status> own;
  compiler.Compile(
      Endless(), [&](const auto& result) { own.set_value(result.status()); }, give_up.get_token(),
      Compiler::Author::kDaemon);
  v1::KernelSource later = Endless();
  later.mutable_defines()->insert({"LATER", "1"});
  CheckFails(Compile(compiler, later), kDeadlineExceeded, {"3000 ms"});
  give_up.request_stop();
  CHECK(absl::IsCancelled(own.get_future().get()));
}

TEST_CASE("a compile ends at the memory limit") {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  SKIP("a sanitized child has no memory limit");
#endif
  Compiler::Options options = OptionsFor(kCuda);
  options.child_memory_bytes = 64 << 20;
  Compiler compiler(options);
  CheckFails(Compile(compiler, Storing(1)), absl::StatusCode::kResourceExhausted,
             {"64 MiB", "--compile-memory-limit"});
}

TEST_CASE("destroying the compiler cancels its work") {
  const Scratch scratch;
  Compiler::Options options = OptionsFor(kCpu);
  options.max_children = 1;
  std::optional<Compiler> compiler(options);
  FutureResult running = StartCompile(*compiler, Endless());
  scratch.AwaitEndlessCompile();
  FutureResult queued = StartCompile(*compiler, Storing(1));
  compiler.reset();
  CheckFails(running.get(), kCancelled);
  CheckFails(queued.get(), kCancelled);
  scratch.CheckNothingIsLeft();
}

TEST_CASE("a child whose parent has gone cleans up, even in the middle of a compile") {
  const Scratch scratch;
  const fs::path folder = scratch.path() / "child";
  fs::create_directory(folder);
  auto [ours, theirs] = Ok(SocketPair(SOCK_STREAM));
  ChildProcess child = Ok(ChildProcess::Start({
      .command = {OptionsFor(kCpu).program, "cpu", "x86_64", folder, "4000000000"},
      .environment = {{"TMPDIR", folder}},
      .descriptors = {{kParentSocketFd, theirs.get()}},
      .own_process_group = true,
  }));
  {
    MessageSocket socket(std::move(ours));
    Ok(socket.Send(Endless()));
    scratch.AwaitEndlessCompile();
  }
  CHECK(child.Wait(30s));
  scratch.CheckNothingIsLeft();
}

TEST_CASE("a compile succeeds whatever a cleaner of temporary files has removed") {
  const Scratch scratch;
  Compiler compiler(OptionsFor(GENERATE(kCpu, kCuda)));
  Ok(Compile(compiler, Storing(1)));
  const auto child_folder = [&] { return fs::directory_iterator(scratch.path())->path(); };
  fs::remove(child_folder() / "checked.h");
  Ok(Compile(compiler, Storing(2)));
  fs::remove_all(scratch.path());
  Ok(Compile(compiler, Storing(3)));
}

TEST_CASE("a folder for temporary files that is full is named, and not the toolchain") {
  const Scratch scratch;
  // It is g++ until it has a kernel to write.
  const fs::path program = scratch.path() / "bin/c++";
  fs::create_directory(program.parent_path());
  Ok(WriteFile(program, R"(#!/bin/sh
      case "$*" in *kernel.cc*) echo "can't write 8 bytes: 'No space left on device'"; exit 1; esac)"));
  fs::permissions(program, fs::perms::owner_all);
  const ScopedVariable cxx("CXX", program);
  Compiler compiler(OptionsFor(kCpu));
  CheckFails(Compile(compiler, Storing(1)), kResourceExhausted,
             {scratch.path().native(), "no room", "TMPDIR"});
}

TEST_CASE("source cannot read the host's files") {
  const TemporaryFolder folder = Ok(TemporaryFolder::Create());
  const std::string secret = folder.path() / "secret.h";
  Ok(WriteFile(secret, "#error swordfish\n"));
  const std::string include = Format("#include \"{}\"\n", secret);
  Compiler compiler(OptionsFor(GENERATE(kCuda, kCpu, kHip)));
  const auto check_hidden = [&](const v1::KernelSource& source) {
    const absl::Status status = Compile(compiler, source).status();
    CheckFails(status, kInvalidArgument, {"secret.h"});
    CHECK_FALSE(status.message().contains("swordfish"));
  };
  check_hidden(SourceOf(include));
  if (!CanConfine()) SKIP("this kernel has no Landlock");
  check_hidden(Smuggling(include));
}

TEST_CASE("a missing toolchain is named") {
  const auto compile_for = [](const Compiler::Options& options) {
    Compiler compiler(options);
    return Compile(compiler, Storing(1));
  };
  CheckFails(compile_for(OptionsFor({"cuda", "sm_1"})), kFailedPrecondition, {"sm_1,", "sm_90"});
  CheckFails(compile_for(OptionsFor({"abacus", "beads"})), kFailedPrecondition, {"abacus"});
  CheckFails(compile_for({.program = "/missing/kiln-compiler", .target = kCpu}),
             kFailedPrecondition, {"/missing/kiln-compiler"});
  CheckFails(compile_for(OptionsFor({"hip", "gfx1"})), kFailedPrecondition, {"gfx1,", "gfx942"});
  const ScopedVariable hiprtc("KILN_HIPRTC_LIBRARY", "/missing/libhiprtc.so");
  CheckFails(compile_for(OptionsFor(kHip)), kFailedPrecondition, {"hipRTC", "/missing/libhiprtc"});
  const ScopedVariable nvrtc("KILN_NVRTC_LIBRARY", "/missing/libnvrtc.so");
  CheckFails(compile_for(OptionsFor(kCuda)), kFailedPrecondition, {"NVRTC", "/missing/libnvrtc"});
  const ScopedVariable cxx("CXX", "/missing/c++");
  CheckFails(compile_for(OptionsFor(kCpu)), kFailedPrecondition, {"g++", "/missing/c++"});
}

}  // namespace
}  // namespace kiln::compile::testing
