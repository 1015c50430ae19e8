#include "proxy/esi/assembly.hpp"

#include "net/local_exchange.hpp"
#include "observe/log.hpp"
#include "proxy/client/serve.hpp"

namespace herdless::proxy {

// A fragment that can be used is yielded as an entry, so whatever is sent here is an error, and not wanted.
class Assembly::Errand final : public net::LocalExchange {
 public:
  Errand(Assembly& assembly, http::RequestHead request)
      : LocalExchange(std::move(request), assembly.page_.client.peer()), assembly_(assembly) {}
  Errand(const Errand&) = delete;
  Errand& operator=(const Errand&) = delete;
  ~Errand() override { forget_watcher(); }

  void watch_for_departure(std::function<void()> notify) override {
    forget_watcher();
    Watchers& all = assembly_.departure_watchers_;
    if (notify) watcher_ = all.insert(all.end(), std::move(notify));
  }
  bool has_left() const override { return assembly_.is_stopped_; }

 protected:
  Task<net::Fault> send(http::Bytes, bool) override { co_return net::Fault::cancelled; }

 private:
  using Watchers = std::list<std::function<void()>>;

  void forget_watcher() {
    if (watcher_) assembly_.departure_watchers_.erase(*std::exchange(watcher_, std::nullopt));
  }

  Assembly& assembly_;
  std::optional<Watchers::iterator> watcher_;
};

void Assembly::start(cache::EntryPtr entry, Duration age) {
  fields_ = policy::fragment_fields(page_.request);
  bytes_left_ = std::max(bytes_left_, entry->layout()->size());
  const FragmentOrder order{bytes_left_, std::move(entry), age, page_.is_shared};
  settle(root_, order, {page_.request.head->target, 0, false});
}

void Assembly::settle(Part& part, const FragmentOrder& order, Place place) {
  part.state = Part::State::here;
  part.entry = order.entry;
  part.is_shared = order.is_shared;
  const cache::Layout& layout = part.layout();
  bytes_left_ -= layout.size();
  terms_.add(layout.terms, order.age);
  if (!part.is_shared) terms_.add_personal_part();
  // The compressed length of a personal part could give its secrets away (BREACH).
  if (wants_gzip_ && !terms_.is_personal()) {
    if (layout.deflated() == nullptr) page_.worker.storage.compressor.ask_for_deflated(*part.entry);
    part.deflated = layout.deflated();
  }
  part.children.resize(layout.includes().size());
  awaited_ += part.children.size();
  for (size_t index = 0; index < part.children.size() && !has_failed_; ++index) {
    const http::EsiInclude& include = layout.includes()[index];
    errands_.spawn(fill(part.children[index], include,
                        {place.target, place.depth + 1, place.may_fail || include.may_fail}));
  }
}

Task<> Assembly::fill(Part& part, const http::EsiInclude& include, Place place) {
  std::string why = co_await try_source(part, include.src, place);
  if (!why.empty() && !include.alt.empty()) why = co_await try_source(part, include.alt, place);
  if (!why.empty() && !is_stopped_) {
    part.state = place.may_fail ? Part::State::skipped : Part::State::failed;
    has_failed_ |= !place.may_fail;
    terms_.add_gap();
    observe::log_warning(concat("esi ", why), concat(page_.request.key.substr(0, 200), " cannot include ",
                                                     http::path_of(include.src).substr(0, 200), ": ", why));
  }
  --awaited_;
  if (changed_) changed_->notifier()();
}

Task<std::string> Assembly::try_source(Part& part, std::string_view src, Place place) {
  const net::Limits& limits = page_.site->limits;
  if (is_stopped_) co_return "the page is not wanted any more";
  if (place.depth > limits.max_esi_depth) co_return "it lies deeper than limits.max_esi_depth";
  if (includes_left_ == 0) co_return "the page has more includes than limits.max_esi_includes";
  --includes_left_;
  if (src.size() > limits.max_request_head) co_return "its URL is longer than limits.max_request_head";
  std::optional<std::string> target = policy::fragment_target(src, place.target, page_.request);
  if (!target) co_return "that is no URL on the page's own site";

  Errand errand(*this, {"GET", std::move(*target), 11, fields_});
  FragmentOrder order{bytes_left_};
  co_await serve_fragment(page_, errand, order);
  if (order.status / 100 != 2) co_return concat("its status is ", order.status);
  if (const std::string_view flaw = flaw_of(order); !flaw.empty()) co_return std::string(flaw);
  if (!order.entry->layout()->includes().empty())
    place.target = targets_.emplace_back(std::move(errand.incoming().head.target));
  settle(part, order, place);
  co_return std::string();
}

std::string_view Assembly::flaw_of(const FragmentOrder& order) const {
  if (!order.entry) return "it is an endless stream";
  const cache::Layout& layout = *order.entry->layout();
  if (!layout.flaw().empty()) return layout.flaw();
  return layout.size() > bytes_left_ ? "the page would be larger than limits.max_esi_bytes" : "";
}

Task<bool> Assembly::wait(Time deadline) {
  if (!changed_) page_.client.watch_for_departure(changed_.emplace(page_.worker.loop).notifier());
  if (page_.client.has_left()) co_return false;
  // Each fragment's own timeouts bound this wait.
  const net::Wake wake = co_await changed_->wait(deadline);
  co_return wake == net::Wake::ready && !page_.client.has_left();
}

Task<> Assembly::stop() {
  is_stopped_ = true;
  for (const auto& notify : departure_watchers_) notify();
  co_await errands_.join();
}

}  // namespace herdless::proxy
