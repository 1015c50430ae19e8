#pragma once

#include <mutex>
#include <utility>
#include <vector>

#include "http/head.hpp"
#include "policy/time.hpp"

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

  // These three are for the worker. The first allocates nothing, since a hit may be picked.
  void count_request(std::string_view scheme, const http::RequestHead& head, Time now, bool is_observing) {
    if (const uint32_t weight = requests_.pick(now, gap(is_observing), saved_up))
      add_request(scheme, head, weight, now);
  }
  bool wants_render(Time now, bool is_observing) {
    return renders_.pick(now, gap(is_observing), saved_up) > 0;
  }
  void add_render(RenderSample sample, bool is_observing);

  Batch take();

 private:
  static constexpr Duration saved_up = 10s;

  // Between two samples of one worker.
  Duration gap(bool is_observing) const { return (is_observing ? Duration(1ms) : Duration(10ms)) * workers_; }
  void add_request(std::string_view scheme, const http::RequestHead& head, uint32_t weight, Time now);

  int64_t workers_;
  Picker requests_;
  Picker renders_;
  std::mutex mutex_;  // guards the next three
  std::string request_text_;
  std::vector<RenderSample> render_samples_;
  size_t render_bytes_ = 0;
};

}  // namespace herdless::observe
