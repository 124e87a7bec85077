// tensorcmp doctor, against real servers that are set up well and badly.
#include <filesystem>

#include "client/remote/probe.h"
#include "tests/support/data.h"
#include "tests/support/process.h"

namespace tensorcmp {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Finished RunDoctor(const std::string& address, const Arguments& environment = {}) {
  return Process({ProgramPath("tensorcmp"), "doctor", "--server", address}, "", environment).Wait();
}

TEST(Doctor, SaysWhatABareServerAndAMachineWithNoGpuLack) {
  const ServerProcess server("cpu");
  const Finished run = RunDoctor(server.tcp(), {"CUDA_VISIBLE_DEVICES=-1"});
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.out,
              AllOf(HasSubstr("ok      in process"), HasSubstr("ok      stream"),
                    HasSubstr("FAIL    file range\n        the server allows no folder"),
                    HasSubstr("FAIL    device handle\n        this side has no usable GPU"),
                    HasSubstr("the server compares on the CPU (asked for with")));
}

TEST(Doctor, TriesEachFolderAndLeavesNothingInIt) {
  const TempFolder allowed, other;
  const ServerProcess server("cpu", {}, {"--allow-dir", allowed.Path("")});
  EXPECT_THAT(RunDoctor(server.socket()).out, HasSubstr("ok      file range in /"));
  const auto in = [&](const std::string& folder) {
    return Tensorcmp({"doctor", "--server", server.socket(), "--dir", folder}).out;
  };
  EXPECT_THAT(in(other.Path("")), AllOf(HasSubstr("FAIL    file range"), HasSubstr("--allow-dir")));
  EXPECT_THAT(in(other.Path("absent")), HasSubstr("mount the volume at the same path"));
  EXPECT_TRUE(std::filesystem::is_empty(allowed.Path("")));
  EXPECT_TRUE(std::filesystem::is_empty(other.Path("")));
}

TEST(Doctor, ExitsWithTwoIfTheServerOfTheEnvironmentIsNotThere) {
  const TempFolder folder;
  const Finished run = Process({ProgramPath("tensorcmp"), "doctor"}, "",
                               {"TENSORCMP_SERVER=unix:" + folder.Path("nobody")})
                           .Wait();
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, AllOf(HasSubstr("nobody"), HasSubstr("start tensorcmp-server")));
}

TEST(Doctor, NamesWhatSeparatesTwoProcesses) {
  const auto advice = [](const std::string& server) {
    return PlacementAdvice(
        FromJson<v1::Placement>(R"({"bootId": "a", "pidNamespace": "1", "ipcNamespace": "2"})"),
        FromJson<v1::Placement>(server));
  };
  EXPECT_THAT(advice(R"({"bootId": "b", "pidNamespace": "3"})"), HasSubstr("another machine"));
  EXPECT_THAT(advice(R"({"bootId": "a", "pidNamespace": "3"})"), HasSubstr("separate PID"));
  EXPECT_THAT(advice(R"({"pidNamespace": "1", "ipcNamespace": "3"})"), HasSubstr("separate IPC"));
  EXPECT_EQ(advice(R"({"bootId": "a", "pidNamespace": "1", "ipcNamespace": "2"})"), "");
  EXPECT_EQ(advice("{}"), "");
}

class GpuDoctor : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override { RequireGpu(); }
};

TEST_P(GpuDoctor, PassesASoundSidecar) {
  const TempFolder folder;
  const ServerProcess server("cuda", {}, {"--allow-dir", folder.Path("")});
  const Finished run = RunDoctor(server.tcp());
  EXPECT_EQ(run.status, 0) << run.out << run.err;
  EXPECT_THAT(run.out, AllOf(HasSubstr("ok      device handle on " + (*VisibleGpus())[0].uuid),
                             Not(HasSubstr("FAIL"))));
}

TEST_P(GpuDoctor, NamesBothGpusWhereTheyDiffer) {
  const std::span<const Gpu> gpus = *VisibleGpus();
  if (gpus.size() < 2) GTEST_SKIP() << "there is only one GPU";
  const ServerProcess server("cuda", {"CUDA_VISIBLE_DEVICES=1"});
  const Finished run = RunDoctor(server.tcp(), {"CUDA_VISIBLE_DEVICES=0"});
  EXPECT_THAT(run.out,
              testing::ContainsRegex("on the GPU 'GPU-.*', but the server sees only GPU-"));
}

TEST_P(GpuDoctor, FindsSeparatePidNamespaces) {
  const TempFolder folder;
  const std::string address = "unix:" + folder.Path("socket");
  Arguments command = {"/usr/bin/env",    "unshare",      "--user",
                       "--map-root-user", "--pid",        "--fork",
                       "--kill-child",    "--mount-proc", ProgramPath("tensorcmp-server"),
                       "--version"};
  if (const Finished trial = Process(command).Wait(); trial.status != 0) {
    GTEST_SKIP() << "no namespace can be made here: " << trial.err;
  }
  command.back() = "--backend=cuda";
  command.push_back("--listen=" + address);
  const Process server(command);
  ASSERT_TRUE(Eventually([&] { return server.HasExited() || CheckHealth(address).ok(); }));
  ASSERT_FALSE(server.HasExited()) << server.err();
  const Finished run = RunDoctor(address);
  // Some drivers manage without a shared namespace, and then there is nothing to cure.
  if (std::getenv("CUDASIM") == nullptr &&
      run.out.find("ok      device handle") != std::string::npos) {
    GTEST_SKIP() << "this driver opens handles across PID namespaces";
  }
  EXPECT_THAT(run.out, HasSubstr("the two are in separate PID namespaces"));
}

INSTANTIATE_TEST_SUITE_P(, GpuDoctor, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
