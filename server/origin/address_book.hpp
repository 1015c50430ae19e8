#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "net/address.hpp"
#include "net/loop.hpp"
#include "origin/settings.hpp"

namespace herdless::origin {

struct Resolver {
  std::function<std::vector<net::Address>(const std::string& host, uint16_t port)> resolve =
      net::resolve_name;
  Duration interval = 5s;
};

// Where an origin's name points now. A thread of its own looks it up, so no request waits for DNS while
// an address is known, and a failed lookup keeps the last good one. Thread-safe.
class AddressBook {
 public:
  AddressBook(const Endpoint& endpoint, const Resolver& resolver);
  AddressBook(const AddressBook&) = delete;
  AddressBook& operator=(const AddressBook&) = delete;
  ~AddressBook();

  // Waits only if no address is known yet. The result is empty if the name does not resolve in time.
  Task<std::vector<net::Address>> addresses(net::Loop& loop, Time deadline);
  // Changes when an address is withdrawn, which ends the reuse of older connections.
  uint64_t generation() const;
  // Moves the address to the back, and asks for a new lookup.
  void report_unreachable(const net::Address& address);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace herdless::origin
