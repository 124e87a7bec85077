#include "tests/support/relay.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <stdexcept>

#include "base/file.h"

namespace tensorcmp {
namespace {

// `attach` is bind or connect.
template <class Attach>
FileDescriptor MakeSocket(const std::string& address, Attach attach) {
  sockaddr_un name{.sun_family = AF_UNIX};
  address.copy(name.sun_path, sizeof(name.sun_path) - 1, address.find(':') + 1);
  FileDescriptor made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (attach(made.get(), reinterpret_cast<sockaddr*>(&name), sizeof(name)) != 0) {
    throw std::runtime_error("cannot use " + address);
  }
  return made;
}

// Returns how many bytes it moved, or 0 at the end.
ssize_t Pass(int from, int to) {
  std::array<char, 1 << 16> buffer{};
  const ssize_t got = recv(from, buffer.data(), buffer.size(), 0);
  return got > 0 && send(to, buffer.data(), got, MSG_NOSIGNAL) == got ? got : 0;
}

}  // namespace

Relay::Relay(const std::string& target) {
  FileDescriptor listener = MakeSocket(address(), bind);
  listen(listener.get(), 1);
  thread_ =
      std::jthread([this, target, listener = std::move(listener)](const std::stop_token& stop) {
        for (pollfd waiting{listener.get(), POLLIN}; poll(&waiting, 1, 20) < 1;) {
          if (stop.stop_requested()) return;
        }
        const FileDescriptor client(accept(listener.get(), nullptr, nullptr));
        const FileDescriptor server = MakeSocket(target, connect);
        std::array ends = {pollfd{client.get(), POLLIN}, pollfd{server.get(), POLLIN}};
        while (!stop.stop_requested()) {
          if (poll(ends.data(), ends.size(), 20) < 1) continue;
          const bool upwards = ends[0].revents != 0;
          const ssize_t moved =
              upwards ? Pass(client.get(), server.get()) : Pass(server.get(), client.get());
          if (moved == 0) return;
          if (upwards) bytes_sent_ += moved;
        }
      });
}

}  // namespace tensorcmp
