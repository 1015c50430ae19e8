#pragma once

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "http/message/head.hpp"
#include "policy/lifetime/time.hpp"

namespace herdless::observe {

// Picks every event while there are few, and a fixed number each second when there are more. It is not
// thread-safe.
class Picker {
 public:
  // Returns how many events this one represents, or 0 if it is not picked. After a quiet time it picks a
  // burst of up to `saved_up / gap` events.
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
  std::string body;  // as the origin sent it, up to longest_body
  Duration time{};
  size_t company = 0;  // requests at its replica when it began, itself included
};

// Holds all workers' samples until another thread takes them and reduces them to digests. It is thread-safe.
// It holds 2 MiB of requests and 1 MiB of renders (8 MiB when observing), and may exceed each by one sample.
// The bodies of samples that are still arriving may take 1 MiB more than the renders.
class SampleQueue {
 public:
  struct Batch {
    std::vector<RequestSample> requests;
    std::vector<RenderSample> renders;  // in the order in which they began
  };

  Batch take();

 private:
  friend class Sampler;

  void add_request(std::string_view scheme, const http::RequestHead& head, uint32_t weight, Time now);
  void add_render(RenderSample sample, bool is_observing);

  std::atomic<size_t> draft_bytes_{0};
  std::mutex mutex_;  // guards all below
  std::string request_text_;
  std::vector<RenderSample> renders_;
  size_t render_bytes_ = 0;
};

// Picks one worker's samples. Only that worker uses it.
class Sampler {
 public:
  Sampler(SampleQueue& queue, size_t workers) : queue_(queue), workers_(static_cast<int64_t>(workers)) {}

  // This allocates nothing, since it runs on hits.
  void count_request(std::string_view scheme, const http::RequestHead& head, Time now, bool is_observing) {
    if (const uint32_t weight = requests_.pick(now, gap(is_observing), saved_up))
      queue_.add_request(scheme, head, weight, now);
  }
  // Returns false while this worker's unfinished samples fill its part of the queue.
  bool wants_render(Time now, bool is_observing);

  // A sample whose body is still arriving.
  class Draft {
   public:
    Draft(Sampler& sampler, bool is_observing) : sampler_(sampler), is_observing_(is_observing) {
      sampler_.drafts_.push_back(this);
    }
    Draft(const Draft&) = delete;
    Draft& operator=(const Draft&) = delete;
    ~Draft() {
      sampler_.queue_.draft_bytes_ -= bytes_;
      std::erase(sampler_.drafts_, this);
    }

    // Returns false once it needs no more data, because the sample is complete or there is no room for it.
    bool add_body(std::string_view data, bool is_last);

    RenderSample sample;

   private:
    Sampler& sampler_;
    bool is_observing_;
    size_t bytes_ = 0;
  };

 private:
  static constexpr Duration saved_up = 10s;

  // The time between two samples of one worker.
  Duration gap(bool is_observing) const { return (is_observing ? Duration(1ms) : Duration(10ms)) * workers_; }

  SampleQueue& queue_;
  int64_t workers_;
  Picker requests_;
  Picker renders_;
  std::vector<const Draft*> drafts_;
};

}  // namespace herdless::observe
