#pragma once

#include "cache/compress/gzip_joiner.hpp"
#include "proxy/deliver/esi/assembly.hpp"

namespace herdless::proxy {

// Gives an assembly's runs in order, each as soon as all before it have come.
class AssembledBody final : public net::BodySource {
 public:
  AssembledBody(Assembly& assembly, bool in_gzip, Recipient& to);

  // The length is known if the assembly was complete at the start.
  std::optional<uint64_t> length() const { return length_; }

  // An assembled page has no ranges.
  void seek(uint64_t) override {}
  Piece take() override;
  Task<Piece> read() override;

 private:
  bool take_run();
  void copy_from_run();

  Assembly& assembly_;
  std::optional<cache::GzipJoiner> gzip_;
  std::optional<uint64_t> length_;
  std::shared_ptr<const Part> part_;  // keeps the run alive
  http::Bytes run_;                   // what is left of it
  bool run_needs_blocks_ = false;
  bool has_begun_ = false;
  std::string buffer_;  // short runs leave together
  cache::Reservation room_;
};

}  // namespace herdless::proxy
