#pragma once

#include <vector>

#include "http/message/head_view.hpp"

namespace herdless::http {

// A temporary copy of a head. It reuses this thread's buffers, so it rarely allocates.
class ScratchHead {
 public:
  explicit ScratchHead(const HeadView& view) {
    if (!spares().empty()) head_ = std::move(spares().back()), spares().pop_back();
    head_ = view.copy(std::move(head_));
  }
  ScratchHead(ScratchHead&&) noexcept = default;
  ScratchHead& operator=(ScratchHead&&) = delete;
  ~ScratchHead() {
    if (head_.fields.size() > 0 && spares().size() < spares().capacity())
      spares().push_back(std::move(head_));
  }

  ResponseHead& operator*() { return head_; }
  const ResponseHead& operator*() const { return head_; }

 private:
  static std::vector<ResponseHead>& spares() {
    thread_local std::vector<ResponseHead> kept(4);
    return kept;
  }

  ResponseHead head_;
};

}  // namespace herdless::http
