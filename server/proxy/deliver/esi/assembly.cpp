#include "proxy/deliver/esi/assembly.hpp"

#include "net/local_exchange.hpp"
#include "observe/log.hpp"
#include "proxy/client/serve.hpp"

namespace herdless::proxy {

// A fragment that can be used is yielded as an entry, so whatever is sent here is an error, and not wanted.
class Assembly::Subrequest final : public net::LocalExchange {
 public:
  Subrequest(Assembly& assembly, http::RequestHead request)
      : LocalExchange(std::move(request), assembly.page_.client.peer()), assembly_(assembly) {}
  Subrequest(const Subrequest&) = delete;
  Subrequest& operator=(const Subrequest&) = delete;
  ~Subrequest() override { forget_watcher(); }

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
  const policy::Request& request = page_.request;
  fields_ = policy::fragment_fields(request);
  last_launch_ = page_.worker.now() + request.route->wait_timeout;
  bytes_.left = std::max(bytes_.left, entry->layout()->size());
  const FragmentOrder order{bytes_, std::move(entry), age, page_.terms, request.route->browser_ttl};
  // An error in place of the answer to a write would have the visitor send it again.
  settle(root_, order, {request.head->target, 0, !request.head->is_safe()});
  launch_jobs();
}

void Assembly::settle(Part& part, const FragmentOrder& order, Place place) {
  part.state = Part::State::here;
  part.entry = order.entry;
  part.is_shared = order.terms.is_shared;
  const cache::Layout& layout = part.layout();
  bytes_.left -= layout.size();
  terms_.add(layout.terms, order.age, order.browser_ttl);
  if (!part.is_shared || order.terms.is_private) terms_.add_personal_part();
  if (order.terms.is_expired) terms_.add_gap();
  // The compressed length of a personal part could give its secrets away (BREACH).
  if (wants_gzip_ && !terms_.is_personal()) {
    if (layout.deflated() == nullptr) page_.worker.storage.compressor.ask_for_deflated(*part.entry);
    part.deflated = layout.deflated();
  }
  part.children.resize(layout.includes().size());
  awaited_ += part.children.size();
  // They come before those that are waiting already, as they do in the page.
  const auto later = jobs_.begin();
  for (size_t index = 0; index < part.children.size() && !has_failed(); ++index) {
    const http::EsiInclude& include = layout.includes()[index];
    const Job job{
        &part.children[index], &include, {place.target, place.depth + 1, place.may_fail || include.may_fail}};
    if (job.place.depth > page_.site->limits.max_esi_depth) {
      give_up(job, {"it lies deeper than limits.max_esi_depth"});
    } else if (includes_left_ == 0) {
      give_up(job, {"the page has more includes than limits.max_esi_includes"});
    } else {
      --includes_left_;
      jobs_.insert(later, job);
    }
  }
}

// A hit ends at once, and comes back here.
void Assembly::launch_jobs() {
  if (std::exchange(is_launching_, true)) return;
  while (!jobs_.empty() && running_ < most_running_ && !has_failed() && !is_stopped_) {
    const Job job = jobs_.front();
    jobs_.pop_front();
    subrequests_.spawn(run(job));
  }
  is_launching_ = false;
}

Task<> Assembly::run(Job job) {
  ++running_;
  Flaw flaw;
  try {
    flaw = co_await fetch(job);
  } catch (const std::bad_alloc&) {
    flaw = {"the system is out of memory", 503};
  }
  --running_;
  if (flaw.was_shed && running_ > 0) {
    // A full queue sheds some of every page, which would fail them all. So a page makes do with what it has.
    most_running_ = running_;
    jobs_.push_front(job);
  } else if (!flaw.why.empty() && !job.include->alt.empty() && !std::exchange(job.is_at_alt, true)) {
    jobs_.push_front(job);
  } else if (!flaw.why.empty() && !is_stopped_) {
    give_up(job, flaw);
  } else {
    --awaited_;
  }
  launch_jobs();
  if (changed_) changed_->notifier()();
}

void Assembly::give_up(const Job& job, const Flaw& flaw) {
  --awaited_;
  job.part->state = job.place.may_fail ? Part::State::skipped : Part::State::failed;
  if (!job.place.may_fail) failure_ = flaw.status;
  terms_.add_gap();
  observe::log_warning(concat("esi ", flaw.why),
                       concat(page_.request.key.substr(0, 200), " cannot include ",
                              http::path_of(job.include->src).substr(0, 200), ": ", flaw.why));
}

Task<Assembly::Flaw> Assembly::fetch(const Job& job) {
  const std::string_view src = job.is_at_alt ? job.include->alt : job.include->src;
  if (src.size() > page_.site->limits.max_target) co_return Flaw{"its URL is longer than limits.max_target"};
  if (changed_ && page_.worker.now() > last_launch_) co_return Flaw{"its turn came after wait_timeout", 504};
  std::optional<std::string> target = policy::fragment_target(src, job.place.target, page_.request);
  if (!target) co_return Flaw{"that is no URL on the page's own site"};

  Subrequest subrequest(*this, {"GET", std::move(*target), 11, fields_});
  FragmentOrder order{bytes_};
  co_await serve_fragment(page_, subrequest, order);
  Flaw flaw = flaw_of(order);
  if (!flaw.why.empty()) co_return flaw;
  Place place = job.place;
  if (!order.entry->layout()->includes().empty())
    place.target = targets_.emplace_back(std::move(subrequest.incoming().head.target));
  settle(*job.part, order, place);
  co_return flaw;
}

Assembly::Flaw Assembly::flaw_of(const FragmentOrder& order) const {
  if (order.status / 100 != 2) {
    const bool may_pass = order.status == 503 || order.status == 504;
    return {concat("its status is ", order.status), may_pass ? order.status : 502, order.was_shed};
  }
  if (!order.entry) return {"it is an endless stream"};
  const cache::Layout& layout = *order.entry->layout();
  if (!layout.flaw().empty()) return {std::string(layout.flaw())};
  return {layout.size() > bytes_.left ? "the page would be larger than limits.max_esi_bytes" : ""};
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
  co_await subrequests_.join();
}

}  // namespace herdless::proxy
