#include "server/front/listen/access.h"

#include <filesystem>
#include <fstream>

#include <unistd.h>

#include "base/host_memory.h"
#include "tests/status_matchers.h"

namespace kiln::front {
namespace {

using enum absl::StatusCode;
using testing::CheckFails;
using testing::Ok;

// A folder of files, for one test.
class Files {
 public:
  ~Files() { std::filesystem::remove_all(root); }

  std::string Write(const std::filesystem::path& name, std::string_view text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
    return root / name;
  }

  const std::filesystem::path root =
      std::filesystem::temp_directory_path() / Format("kiln-front-test-{}", getpid());
};

// Nothing listens: this only asks whether the daemon would.
absl::Status MayListen(const AccessOptions& options, const std::string& address) {
  return Access::Create(options, {&address, 1}).status();
}

TEST_CASE("TCP needs a token or certificates, and TLS beyond loopback") {
  const Files files;
  const std::string token = files.Write("token", "0123456789abcdef\n");
  const std::string pem = files.Write("pem", "-----BEGIN");
  const AccessOptions tls = {.tls_certificate_file = pem, .tls_key_file = pem};
  AccessOptions tls_and_token = tls;
  tls_and_token.token_file = token;
  AccessOptions certificates = tls;
  certificates.tls_client_ca_file = pem;

  Ok(MayListen({}, "unix:///run/kiln.sock"));
  for (const char* address : {"127.0.0.1:1", "localhost:1", "[::1]:1"}) {
    CheckFails(MayListen({}, address), kInvalidArgument, {"--token-file"});
    CheckFails(MayListen(tls, address), kInvalidArgument, {"--token-file"});
    CheckFails(MayListen({.operator_token_file = token}, address), kInvalidArgument);
    Ok(MayListen({.token_file = token}, address));
  }
  for (const char* address : {"0.0.0.0:1", "[::]:1", "127.example.org:1", "unix-abstract:kiln"}) {
    CheckFails(MayListen({.token_file = token}, address), kInvalidArgument, {"--tls-certificate"});
    for (const AccessOptions& enough : {tls_and_token, certificates, {.insecure = true}}) {
      Ok(MayListen(enough, address));
    }
  }
}

TEST_CASE("a token that is missing or weak stops the daemon, and is not repeated") {
  const Files files;
  CheckFails(Access::Create({.token_file = files.root / "absent"}, {}), kNotFound, {"absent"});
  for (const char* weak : {"", "\n", "swordfish", "swordfish and more swordfish"}) {
    const absl::Status status = Access::Create({.token_file = files.Write("t", weak)}, {}).status();
    CheckFails(status, kInvalidArgument, {"--token-file"});
    CHECK(!status.message().contains("swordfish"));
  }
  const std::string token = files.Write("token", "0123456789abcdef");
  CheckFails(Access::Create({.token_file = token, .operator_token_file = token}, {}),
             kInvalidArgument, {"same token"});
  CheckFails(Access::Create({.group = "no such group"}, {}), kNotFound, {"'no such group'"});
}

TEST_CASE("operators' calls are restricted apart from clients'") {
  const Files files;
  const std::string client = "0123456789abcdef";
  const std::string chief = "fedcba9876543210";
  const std::unique_ptr<Access> access =
      Ok(Access::Create({.token_file = files.Write("client", client),
                         .operator_token_file = files.Write("operator", chief)},
                        {}));
  const std::optional<uid_t> tcp;
  const uid_t guest = geteuid() + 1;
  const auto codes = [&](std::optional<uid_t> user, std::string_view header) {
    return std::pair(access->Admit(Role::kClient, user, header).code(),
                     access->Admit(Role::kOperator, user, header).code());
  };
  CHECK(codes(geteuid(), "") == std::pair(kOk, kOk));
  CHECK(codes(guest, "") == std::pair(kOk, kPermissionDenied));
  CHECK(codes(guest, chief) == std::pair(kOk, kOk));
  CHECK(codes(tcp, client) == std::pair(kOk, kPermissionDenied));
  CHECK(codes(tcp, chief) == std::pair(kOk, kOk));
  for (const std::string& wrong : {std::string(), client + "0"}) {
    CHECK(codes(tcp, wrong) == std::pair(kUnauthenticated, kUnauthenticated));
  }

  Ok(Ok(Access::Create({.insecure = true}, {}))->Admit(Role::kOperator, tcp, ""));
  const std::unique_ptr<Access> guarded =
      Ok(Access::Create({.insecure = true, .operator_token_file = files.root / "operator"}, {}));
  Ok(guarded->Admit(Role::kClient, tcp, ""));
  CheckFails(guarded->Admit(Role::kOperator, tcp, ""), kPermissionDenied);
}

TEST_CASE("each name among the tokens is a tenant, and a reload takes only what has gone") {
  const Files files;
  const AccessOptions options = {
      .token_file = files.Write("tokens",
                                "# A comment.\nred 0000000000000001\nred 0000000000000002\r\n\n"
                                "blue 0000000000000003\n#000000000000004\n")};
  const std::string address = "127.0.0.1:1";
  const std::unique_ptr<Access> access = Ok(Access::Create(options, {&address, 1}, {7, "kiln"}));
  std::vector<Caller> callers;
  std::string names;
  for (const char* token :
       {"0000000000000001", "0000000000000002", "0000000000000003", "#000000000000004"}) {
    names +=
        callers.emplace_back(access->CallerOf({.peer = "far", .credential = {token}})).tenant.name +
        " ";
  }
  CHECK(names == "token:red token:red token:blue user:kiln ");
  const auto still_admitted = [&] {
    std::string marks;
    for (const Caller& caller : callers) marks += access->StillAdmits(caller) ? '+' : '-';
    return marks;
  };

  for (const char* wrong :
       {"../red 0000000000000001", "a 0000000000000001\nb 0000000000000001", "# None."}) {
    files.Write("tokens", wrong);
    CheckFails(access->Reload(options), kInvalidArgument, {"--token-file"});
  }
  CheckFails(access->Reload({}), kInvalidArgument, {"needs --token-file"});
  CHECK(still_admitted() == "++++");
  files.Write("tokens", "red 0000000000000002\ngreen 0000000000000003\n#000000000000004");
  Ok(access->Reload(options));
  CHECK(still_admitted() == "-+-+");
}

TEST_CASE("the host's memory is the least that any control group above the process allows") {
  const Files files;
  const uint64_t machine = HostMemoryBytes(files.root);
  files.Write("proc/self/cgroup", "0::/pod/box\n");
  files.Write("sys/fs/cgroup/pod/box/memory.max", "max\n");
  CHECK(HostMemoryBytes(files.root) == machine);
  files.Write("sys/fs/cgroup/pod/memory.max", "3000\n");
  CHECK(HostMemoryBytes(files.root) == 3000);
  files.Write("proc/self/cgroup", "5:cpu:/pod\n4:memory:/hidden\n");
  files.Write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  CHECK(HostMemoryBytes(files.root) == 5000);
}

}  // namespace
}  // namespace kiln::front
