#pragma once

#include <list>

#include "proxy/fetch/fetch.hpp"

namespace herdless::proxy {

// What a flight gives only to the request that caused it. The two run on the same thread.
struct Handover {
  void tell() const {
    if (wake) wake();
  }

  std::list<http::ResponseHead> interim;
  http::Fields cookies;  // the Set-Cookie fields of a shared head, which the other readers do not get

  // Readers may hear that the flight has ended before the next two are final, so this request waits for that.
  bool is_settled = false;
  std::unique_ptr<Fetch> fetch;  // its head cannot be shared, and its body is unread
  cache::BodyPtr body;           // the stored body, if that head came from a 304

  cache::Waker wake;
};

}  // namespace herdless::proxy
