#pragma once

#include <list>
#include <mutex>

#include "policy/request/request.hpp"

namespace herdless::observe {

// Gives those who listen the story of each request that they ask for. Thread-safe.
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
    std::string take();

   private:
    friend class Tracer;
    Tracer& tracer_;
    std::string pattern_;
    std::function<void()> wake_;
    std::string text_;
    size_t lost_ = 0;
  };

  size_t listener_count() const { return count_.load(std::memory_order_relaxed); }
  bool wants(const policy::Request& request) const { return listener_count() > 0 && is_asked_for(request); }
  void publish(std::string_view url, std::string_view text);

 private:
  bool is_asked_for(const policy::Request& request) const;

  alignas(64) std::atomic<size_t> count_{0};
  alignas(64) mutable std::mutex mutex_;  // guards the list, and the listeners' texts
  std::list<Listener*> listeners_;
};

// One request's story, which is published when it goes. What identifies or admits a person is masked.
class Trace {
 public:
  Trace(Tracer& tracer, const policy::Request& request, std::string_view title);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  // With the time since it began.
  void note(std::string_view text);
  void note_request(const http::RequestHead& head);
  void note_answer(const http::ResponseHead& head);
  std::string masked_url(std::string_view url) const;

 private:
  void note_fields(char side, const http::Fields& fields);
  std::string masked(http::Field field) const;
  void add_line(std::string_view start, std::string_view text);

  Tracer& tracer_;
  // Of its own, since a fetch may outlast the request that began it.
  std::string url_;
  std::shared_ptr<const policy::Route> route_;
  Time began_ = Time::clock::now();
  std::string text_;
};

}  // namespace herdless::observe
