#pragma once

#include <list>
#include <mutex>

#include "policy/request/request.hpp"

namespace herdless::observe {

// Sends each listener the trace of every request that matches its pattern. It is thread-safe. Unfinished
// traces hold at most 2 MiB, and the listeners divide 1 MiB for finished ones between them.
class Tracer {
 public:
  static constexpr size_t most_listeners = 16;

  class Listener {
   public:
    // `wake` is called from any thread when there is something to take.
    Listener(Tracer& tracer, std::string pattern, std::function<void()> wake);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();
    // The text stays valid, and counts against the listener's share, until the next call.
    std::string_view take();

   private:
    friend class Tracer;
    size_t bytes() const { return text_.size() + taken_.size(); }

    Tracer& tracer_;
    std::string pattern_;
    std::function<void()> wake_;
    std::string text_;
    std::string taken_;
    size_t lost_ = 0;
  };

  size_t listener_count() const { return count_.load(std::memory_order_relaxed); }
  bool wants(const policy::Request& request) const { return listener_count() > 0 && is_asked_for(request); }
  void publish(std::string_view url, std::string_view text);

 private:
  friend class Trace;

  bool is_asked_for(const policy::Request& request) const;

  alignas(64) std::atomic<size_t> count_{0};
  alignas(64) mutable std::mutex mutex_;  // guards the list, and the listeners' texts
  std::list<Listener*> listeners_;
  std::atomic<size_t> unfinished_bytes_{0};
};

// The trace of one request, which the destructor publishes. Credentials and other secrets are masked.
class Trace {
 public:
  Trace(Tracer& tracer, const policy::Request& request, std::string_view title);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  // Adds a line, with the time since the request began.
  void note(std::string_view text);
  void note_request(const http::RequestHead& head);
  void note_answer(const http::ResponseHead& head);
  std::string masked_url(std::string_view url) const;

 private:
  void note_fields(std::string_view side, const http::Fields& fields);
  std::string masked(http::Field field) const;
  void add_line(std::string_view start, std::string_view text);

  Tracer& tracer_;
  // The trace owns these two, since a fetch may outlast the request that began it.
  std::string url_;
  std::shared_ptr<const policy::Route> route_;
  Time began_ = Time::clock::now();
  std::string text_;
  bool is_cut_ = false;
};

}  // namespace herdless::observe
