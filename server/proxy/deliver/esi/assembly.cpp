#include "proxy/deliver/esi/assembly.hpp"

#include "net/local_exchange.hpp"
#include "observe/log.hpp"

namespace herdless::proxy {
namespace {

// The worker's other clients get a turn after so many includes of one page.
constexpr int includes_in_a_turn = 16;
// What is reserved for an item with its part, and for a request that is under way.
constexpr size_t item_bytes = 256;
constexpr size_t subrequest_bytes = size_t{8} << 10U;

size_t unreserved_bytes(const Part& part) {
  return part.own_layout ? std::min(part.layout().size(), cache::Transit::allowance) : 0;
}

}  // namespace

// A fragment that can be used goes to take(), so whatever is sent here is an error, and is not wanted.
class Assembly::Subrequest final : public net::LocalExchange, public FragmentSink {
 public:
  Subrequest(Assembly& assembly, Position place, http::RequestHead request)
      : LocalExchange(std::move(request), assembly.page_.client.peer()), assembly_(assembly), place_(place) {
    assembly.departure_watchers_.push_back(watcher_);
  }

  void watch_for_departure(std::function<void()> notify) override { watcher_.notify = std::move(notify); }
  bool has_left() const override { return assembly_.is_stopped_; }

  Task<Delivered> take(Recipient& from, Source source) override {
    PartReader reader(from, source, assembly_.overdraft_);
    std::shared_ptr<Part> first = co_await reader.next();
    if (!first) co_return reader.failure();
    from.count(source.head.status());
    const bool is_last = first->is_last;
    flaw = assembly_.add(place_, from, source.age.value_or(Duration()), std::move(first));
    if (is_last || !flaw.why.empty()) co_return Delivered();
    // This request now waits for the client, and must not keep an earlier include from being launched.
    --assembly_.running_;
    co_await assembly_.add_later_sections(place_, from, reader);
    ++assembly_.running_;
    co_return Delivered();
  }

  Flaw flaw{"it is an endless stream"};

 protected:
  Task<net::Fault> send(http::Bytes, bool) override { co_return net::Fault::cancelled; }

 private:
  Assembly& assembly_;
  Position place_;
  DepartureWatcher watcher_;
};

void Assembly::start(PartReader& reader, std::shared_ptr<Part> first) {
  const bool is_last = first->is_last;
  // A stored page may have been parsed under a higher limit.
  bytes_left_ = std::max(bytes_left_, first->layout().size());
  const auto place = items_.insert(items_.end(), Item{.part = nullptr, .is_include = true});
  ++open_includes_;
  add(place, page_, reader.source().age.value_or(Duration()), std::move(first));
  is_last ? close(place) : tasks_.spawn(add_rest_of_page(reader));
  launch_some();
}

void Assembly::insert_run(Position before, const std::shared_ptr<const Part>& part, size_t index) {
  items_.insert(before, {part, index});
  if (index == part->layout().includes().size()) return;
  unlaunched_.push_back(items_.insert(before, {part, index, true}));
  ++open_includes_;
}

Assembly::Flaw Assembly::add(Position place, const Recipient& from, Duration age,
                             std::shared_ptr<Part> part) {
  const cache::Layout& layout = part->layout();
  if (!part->flaw.empty()) return {std::string(part->flaw)};
  if (layout.size() > bytes_left_) return {"the page would be larger than limits.max_esi_bytes"};
  bytes_left_ -= layout.size();
  small_parts_bytes_ += unreserved_bytes(*part);
  if (!is_sending_) terms_.add(layout.terms, age, from.request.route->browser_ttl);
  if (!from.terms.is_shared || from.terms.is_private) terms_.add_personal_part();
  if (from.terms.is_expired) terms_.add_gap();
  // The compressed length of a personal part could give its secrets away (BREACH).
  if (wants_gzip_ && !terms_.is_personal() && part->entry) {
    if (layout.deflated() == nullptr) page_.worker.storage.compressor.ask_for_deflated(*part->entry);
    part->deflated = layout.deflated();
  }
  const Part* const parent = place->part.get();
  if (!layout.includes().empty()) part->target = from.request.head->target;
  part->depth = parent != nullptr ? parent->depth + 1 : 0;
  // An error in place of the answer to a write would have the visitor send it again.
  part->may_fail = parent != nullptr ? parent->may_fail || parent->layout().includes()[place->index].may_fail
                                     : !page_.request.head->is_safe();
  insert_run(place, std::move(part), 0);
  notify();
  return {};
}

// Some of this body may have been sent already, so a failure breaks the page off whatever `onerror` says.
Task<> Assembly::add_later_sections(Position place, Recipient& from, PartReader& reader) {
  net::Event wanted(page_.worker.loop);
  for (bool is_last = false; !is_last;) {
    place->read_on = wanted.notifier();
    net::Wake wake = net::Wake::cancelled;
    if (!is_stopped_) wake = co_await wanted.wait(net::never);
    std::shared_ptr<Part> part;
    try {
      if (wake == net::Wake::ready && !is_stopped_) part = co_await reader.next();
    } catch (const std::bad_alloc&) {
      part = nullptr;
    }
    is_last = !part || part->is_last;
    const Flaw flaw = part ? add(place, from, Duration(), std::move(part)) : Flaw{"it was cut short"};
    if (flaw.why.empty()) continue;
    if (wake == net::Wake::ready && !is_stopped_)
      observe::log_warning(flaw.why, concat("broke off ", page_.request.key.substr(0, 200), ": ", flaw.why));
    failure_ = flaw.status;
    break;
  }
}

Task<> Assembly::add_rest_of_page(PartReader& reader) {
  const auto place = std::prev(items_.end());
  co_await add_later_sections(place, page_, reader);
  close(place);
}

std::optional<Assembly::Item> Assembly::take_run() {
  is_sending_ = true;
  if (items_.empty()) return std::nullopt;
  Item& next = items_.front();
  if (next.read_on) std::exchange(next.read_on, nullptr)();
  if (next.is_include) return std::nullopt;
  if (next.index == next.part->layout().includes().size()) small_parts_bytes_ -= unreserved_bytes(*next.part);
  std::optional<Item> run = std::move(next);
  items_.pop_front();
  return run;
}

// The include that the client is waiting for needs no room, so a page always goes on.
bool Assembly::may_launch() {
  if (unlaunched_.empty() || running_ >= most_running_ || failure_ != 0) return false;
  const auto awaited = std::ranges::find(unlaunched_, items_.begin());
  if (awaited != unlaunched_.end()) std::rotate(awaited, awaited + 1, unlaunched_.end());
  return room_.try_resize(items_.size() * item_bytes + running_ * subrequest_bytes + small_parts_bytes_) ||
         unlaunched_.back() == items_.begin();
}

void Assembly::launch_some() {
  for (int count = 0; count < includes_in_a_turn && may_launch(); ++count) {
    const Position place = unlaunched_.back();
    unlaunched_.pop_back();
    tasks_.spawn(fill_in(place));
  }
}

Task<> Assembly::fill_in(Position place) {
  const http::EsiInclude& include = place->part->layout().includes()[place->index];
  Flaw flaw;
  if (!std::exchange(place->has_successor, true)) {
    insert_run(std::next(place), place->part, place->index + 1);
    if (includes_left_ == 0) flaw = {"the page has more includes than limits.max_esi_includes"};
    includes_left_ -= flaw.why.empty() ? 1 : 0;
  }
  if (place->part->depth >= page_.site->limits.max_esi_depth)
    flaw = {"it lies deeper than limits.max_esi_depth"};
  const bool is_within_limits = flaw.why.empty();
  ++running_;
  try {
    if (is_within_limits) flaw = co_await fetch(place);
  } catch (const std::bad_alloc&) {
    flaw = {"the system is out of memory", 503};
  }
  --running_;
  if (flaw.was_shed && running_ > 0) {
    // A full queue sheds some of every page, which would fail them all. So this page runs fewer at once.
    most_running_ = running_;
  } else if (flaw.why.empty() || is_stopped_) {
    co_return close(place);
  } else if (!is_within_limits || include.alt.empty() || std::exchange(place->is_at_alt, true)) {
    if (!place->part->may_fail && !include.may_fail) failure_ = flaw.status;
    terms_.add_gap();
    observe::log_warning(concat("esi ", flaw.why),
                         concat(page_.request.key.substr(0, 200), " cannot include ",
                                http::path_of(include.src).substr(0, 200), ": ", flaw.why));
    co_return close(place);
  }
  unlaunched_.push_back(place);
  notify();
}

Task<Assembly::Flaw> Assembly::fetch(Position place) {
  const http::EsiInclude& include = place->part->layout().includes()[place->index];
  const std::string_view src = place->is_at_alt ? include.alt : include.src;
  if (src.size() > page_.site->limits.max_target) co_return Flaw{"its URL is longer than limits.max_target"};
  if (wait_left_ < 0s) co_return Flaw{"its turn came after wait_timeout", 504};
  std::optional<std::string> target = policy::fragment_target(src, place->part->target, page_.request);
  if (!target) co_return Flaw{"that is no URL on the page's own site"};

  Subrequest subrequest(*this, place, {"GET", std::move(*target), 11, fields_});
  co_await page_.request_fragment(subrequest, subrequest);
  const int status = subrequest.status;
  if (status / 100 == 2) co_return std::move(subrequest.flaw);
  co_return Flaw{concat("its status is ", status), status == 503 || status == 504 ? status : 502,
                 subrequest.was_shed};
}

// After a failure the place stays, so that nothing behind it is sent.
void Assembly::close(Position place) {
  if (failure_ == 0) items_.erase(place), --open_includes_;
  notify();
}

void Assembly::notify() const {
  if (changed_) changed_->notifier()();
}

Task<bool> Assembly::advance(Time deadline) {
  if (!changed_) page_.client.watch_for_departure(changed_.emplace(page_.worker.loop).notifier());
  if (page_.client.has_left()) co_return false;
  // With includes to launch, this only lets others have a turn. Each fragment's own timeouts bound the wait.
  const bool has_work = may_launch();
  const Time began = page_.worker.now();
  if (has_work) notify();
  const net::Wake wake = co_await changed_->wait(has_work ? net::never : deadline);
  if (!has_work && running_ > 0) wait_left_ -= page_.worker.now() - began;
  if (wake != net::Wake::ready || page_.client.has_left()) co_return false;
  launch_some();
  co_return net::now() < deadline;
}

Task<> Assembly::stop() {
  is_stopped_ = true;
  for (const DepartureWatcher& watcher : departure_watchers_) {
    if (watcher.notify) watcher.notify();
  }
  for (const Item& item : items_) {
    if (item.read_on) item.read_on();
  }
  co_await tasks_.join();
}

}  // namespace herdless::proxy
