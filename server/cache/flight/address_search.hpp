#pragma once

#include <memory>
#include <vector>

#include "cache/budget/memory.hpp"
#include "policy/request/request.hpp"

namespace herdless::cache {

// Looks for a client's address in an answer, as its pieces come. A compressed body is decoded for that.
class AddressSearch {
 public:
  // It searches the head at once.
  AddressSearch(const policy::Request& request, const http::Fields& head, Memory& memory);
  ~AddressSearch();

  void read(std::string_view piece, bool is_last);
  // Also true if the body cannot be decoded within the memory budget, since it may then hold anything.
  bool has_found() const { return has_found_; }

 private:
  class Decoder;

  void add(std::string_view address);
  void search(std::string_view text);
  bool is_in(std::string_view text) const;

  std::vector<std::string> addresses_;
  std::unique_ptr<Decoder> decoder_;
  // The end of the text so far, for an address that lies across two pieces.
  std::string tail_;
  bool has_found_ = false;
};

}  // namespace herdless::cache
