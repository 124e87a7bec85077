#include "net/placement.h"

#include <filesystem>
#include <fstream>

namespace tensorcmp {

v1::Placement CurrentPlacement() {
  v1::Placement placement;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> *placement.mutable_boot_id();
  std::error_code unknown;
  placement.set_pid_namespace(std::filesystem::read_symlink("/proc/self/ns/pid", unknown).native());
  placement.set_ipc_namespace(std::filesystem::read_symlink("/proc/self/ns/ipc", unknown).native());
  return placement;
}

}  // namespace tensorcmp
