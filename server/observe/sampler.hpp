#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "http/message/head.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::observe {

// Picks every event while there are few, and so many a second once there are more. For one thread.
class Picker {
 public:
  // Gives how many events this one stands for, or 0. A burst of `saved_up` is picked whole.
  uint32_t pick(Time now, Duration gap, Duration saved_up) {
    ++passed_;
    if (now < next_) return 0;
    next_ = std::max(next_, now - saved_up) + gap;
    return std::exchange(passed_, 0);
  }

 private:
  Time next_ = Time::min();
  uint32_t passed_ = 0;
};

struct RequestSample {
  std::string scheme;
  http::RequestHead head;
  uint32_t weight = 1;
  Time at;
};

struct RenderSample {
  static constexpr size_t longest_body = size_t{1} << 20U;

  RequestSample request;
  std::string client;
  http::ResponseHead answer;
  std::string body;  // as it came, or its start
  Duration time{};
  size_t company = 0;  // requests at its replica when it began, itself included
};

// One worker's samples, for the moment until another thread takes them and keeps only their digests.
class Sampler {
 public:
  struct Batch {
    std::vector<RequestSample> requests;
    std::vector<RenderSample> renders;
  };

  explicit Sampler(size_t workers) : workers_(static_cast<int64_t>(workers)) {}

  // These two are for the worker. The first allocates nothing, since a hit may be picked.
  void count_request(std::string_view scheme, const http::RequestHead& head, Time now, bool is_observing) {
    if (const uint32_t weight = requests_.pick(now, gap(is_observing), saved_up))
      add_request(scheme, head, weight, now);
  }
  bool wants_render(Time now, bool is_observing) {
    return renders_.pick(now, gap(is_observing), saved_up) > 0;
  }

  // A sample whose body is still arriving. Its bytes count against the worker's share while it exists.
  class Draft {
   public:
    Draft(Sampler& sampler, bool is_observing) : sampler_(sampler), is_observing_(is_observing) {}
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() { sampler_.draft_bytes_ -= bytes_; }

    // False once it wants no more: it has been handed in, or there is no room for it.
    bool add_body(std::string_view data, bool is_last);

    RenderSample sample;

   private:
    Sampler& sampler_;
    bool is_observing_;
    size_t bytes_ = 0;
  };

  Batch take();

 private:
  static constexpr Duration saved_up = 10s;

  // Between two samples of one worker.
  Duration gap(bool is_observing) const { return (is_observing ? Duration(1ms) : Duration(10ms)) * workers_; }
  void add_request(std::string_view scheme, const http::RequestHead& head, uint32_t weight, Time now);
  void add_render(RenderSample sample, bool is_observing);
  size_t share_of_render_bytes(bool is_observing) const;

  int64_t workers_;
  Picker requests_;
  Picker renders_;
  size_t draft_bytes_ = 0;
  std::mutex mutex_;  // guards the next three
  std::string request_text_;
  std::vector<RenderSample> render_samples_;
  size_t render_bytes_ = 0;
};

}  // namespace herdless::observe
