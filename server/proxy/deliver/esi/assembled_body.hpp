#pragma once

#include "cache/compress/gzip_joiner.hpp"
#include "proxy/deliver/esi/assembly.hpp"

namespace herdless::proxy {

// The parts' runs in order, each as soon as all before it are here.
class AssembledBody final : public net::BodySource {
 public:
  AssembledBody(Assembly& assembly, bool in_gzip, cache::Memory& memory);

  // Known once the assembly is complete.
  std::optional<uint64_t> length() const { return length_; }

  // An assembled page has no ranges.
  void seek(uint64_t) override {}
  Piece take() override;
  Task<Piece> read() override;
  void on_stall() override;

 private:
  struct Position {
    const Part* part;
    size_t step = 0;  // runs at even steps, includes at odd ones
  };

  uint64_t length_of(const Part& part) const;
  void borrow(const Part& part);
  // Moves on to the next run, and gives what keeps it from that.
  net::Fault advance();
  void copy_from_run();

  Assembly& assembly_;
  std::optional<cache::GzipJoiner> gzip_;
  std::optional<uint64_t> length_;
  std::vector<Position> path_;  // empty at the end
  http::Bytes run_;             // what is left of it
  bool run_needs_blocks_ = false;
  bool has_begun_ = false;
  std::string buffer_;  // short runs leave together
  cache::Charge charge_;
  std::list<cache::Loan> loans_;
};

}  // namespace herdless::proxy
