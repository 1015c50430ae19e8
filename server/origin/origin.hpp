#pragma once

#include "origin/address_book.hpp"

namespace herdless::origin {

// What all workers share about one origin.
struct Origin {
  Origin(Settings configured, const Resolver& resolver)
      : settings(std::move(configured)), book(settings.endpoint, resolver) {}

  const Settings settings;
  AddressBook book;
};

}  // namespace herdless::origin
