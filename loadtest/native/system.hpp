#pragma once

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>

#include <cerrno>
#include <cstdint>
#include <fstream>
#include <sstream>
#include <string>
#include <system_error>

namespace bench {

template <typename Result>
Result checked(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

inline sockaddr_in loopback(int port) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(port));
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  return address;
}

inline void switch_on(int socket, int level, int option) {
  const int on = 1;
  checked(setsockopt(socket, level, option, &on, sizeof on), "setsockopt");
}

inline void watch(int poller, int socket, std::uint32_t events, epoll_data_t data) {
  epoll_event event{events, data};
  checked(epoll_ctl(poller, EPOLL_CTL_ADD, socket, &event), "epoll_ctl");
}

inline std::string read_file(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace bench
