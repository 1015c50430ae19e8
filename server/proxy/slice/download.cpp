#include "proxy/slice/download.hpp"

#include "http/caching/range.hpp"
#include "http/caching/tags.hpp"
#include "http/message/cookies.hpp"
#include "observe/log.hpp"
#include "policy/body/slicing.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::proxy {
namespace {

using net::Fault;
using policy::Reason;

// A slice is never fresh by itself, and good for as long as its outline leads to it.
constexpr Duration life_of_a_slice = 24h * 365;
constexpr uint64_t slices_kept_of_a_seek = 16;
constexpr Duration patience_without_readers = 500ms;
// For a disk that is behind. A reader loses little by it, however slow the disk is.
constexpr Duration longest_pause_with_readers = 10ms;
constexpr Duration longest_pause_alone = 1s;

class DownloadRun final : public Fetch::Requester {
 public:
  DownloadRun(Worker& worker, std::shared_ptr<const Site> site, SlicedFile file,
              Downloads::DownloadPtr download, uint64_t first, uint64_t end, std::unique_ptr<Fetch> begun)
      : worker_(worker),
        site_(std::move(site)),
        file_(std::move(file)),
        download_(std::move(download)),
        next_(first),
        end_(end),
        fetch_(std::move(begun)) {}
  DownloadRun(const DownloadRun&) = delete;
  DownloadRun& operator=(const DownloadRun&) = delete;
  ~DownloadRun() override { downloads_.remove(download_, failure_); }

  static Task<> run(std::unique_ptr<DownloadRun> self) {
    bool goes_on = true;
    if (!self->fetch_) goes_on = co_await self->ask_from(self->outline_.start_of(self->next_));
    while (goes_on && self->next_ < self->end_) goes_on = co_await self->take_slice();
  }

 private:
  origin::OutgoingRequest begin(const policy::Request&) override { return {&sent_}; }
  std::optional<size_t> waiters() override {
    return download_->follower_count() > 0 ? std::optional(download_->follower_count()) : std::nullopt;
  }

  Task<bool> ask_from(uint64_t first) {
    asked_from_ = first;
    bool will_do = co_await ask(concat("bytes=", first, '-', outline_.start_of(end_) - 1));
    // It may be ranges that are refused, and not this client.
    if (failure_.status == Downloads::refused && fetch_->arrival().head.status != 429 &&
        first == outline_.start_of(next_))
      will_do = co_await ask("");
    if (failure_.status == Downloads::changed) co_await drop_outline();
    if (failure_.reason == Reason::origin_error && failure_.status >= 500)
      downloads_.note_failure(outline_, failure_, worker_.now(), worker_.random);
    if (will_do) downloads_.note_success(outline_);
    co_return will_do;
  }

  Task<bool> ask(std::string range) {
    failure_ = {Downloads::try_again, Reason::origin_error};
    unused_ = {};
    fetch_.reset();
    fetch_ = std::make_unique<Fetch>(worker_, site_, request_, observe::FetchKind::fill);
    fetch_->claim().is_known_page = true;
    sent_ = *request_.head;
    if (!range.empty()) sent_.fields.set("Range", range);
    const Fault fault = co_await fetch_->ask(request_, *this, request_.route->wait_timeout);
    if (fault == Fault::none) co_return take_head();
    co_return fault == Fault::cancelled ? false : end_with(fetch_->report(fault).status, reason_for(fault));
  }

  bool take_head() {
    const cache::Arrival& arrival = fetch_->arrival();
    const int status = arrival.head.status;
    failure_.retry_after = std::chrono::seconds(std::min<uint64_t>(
        http::parse_decimal(arrival.head.fields.value("Retry-After")).value_or(0), 86'400));
    if (status >= 500) return end_with(status, Reason::origin_error);
    const auto range = http::parse_content_range(arrival.head.fields.value("Content-Range"));
    if (policy::may_depend_on_asker(status)) return end_with(Downloads::refused, Reason::status);

    const bool has_its_length =
        status == 206 ? range && range->length == outline_.length
                      : status == 200 && arrival.length.value_or(outline_.length) == outline_.length;
    if (!has_its_length || !policy::is_same_version(file_.fields, arrival.head.fields))
      return end_with(Downloads::changed, Reason::range);
    if (!may_be_shared(arrival)) return end_with(Downloads::refused, Reason::range);
    if (status == 206) return range->first == asked_from_ || end_with(Downloads::refused, Reason::range);

    if (asked_from_ != outline_.start_of(next_)) return false;
    next_ = 0;
    end_ = outline_.count();
    asked_from_ = 0;
    return downloads_.make_whole(*download_, outline_);
  }

  // A 206 need not repeat all that the whole file's head said.
  bool may_be_shared(const cache::Arrival& arrival) const {
    http::ResponseHead whole = http::ResponseHead::with_status(200);
    whole.fields = file_.fields;
    whole.fields.remove_if([&](http::Field field) { return arrival.head.fields.has(field.name); });
    for (const http::Field field : arrival.head.fields) whole.fields.add(field.name, field.value);
    if (request_.is_forced()) whole.fields.remove_if(http::is_set_cookie);
    return !policy::judge(request_, whole, arrival.today).refusal;
  }

  Task<> drop_outline() {
    Storage& storage = worker_.storage;
    const std::shared_ptr<const policy::Route> route(site_, request_.route);
    co_await storage.tiers.read_all(worker_.loop, request_.key, route);
    cache::Store::Slot(storage.store, request_.key).edit().replace_entries([&](const cache::EntryPtr& entry) {
      return entry->answer().is_outline && cache::Outline::in(entry->body()).id == outline_.id ? nullptr
                                                                                               : entry;
    });
    observe::log_warning("slices", concat(request_.key.substr(0, 200),
                                          " has changed between two ranges, and is fetched anew"));
  }

  Task<bool> take_slice() {
    download_->has_answer = true;
    const std::shared_ptr<cache::Broadcast> slice = co_await await_demand();
    if (!slice) co_return false;
    const Time began = worker_.now();
    const uint64_t size = outline_.size_of(next_);
    const cache::Body::Growing body = cache::Body::with_capacity(worker_.storage.store.memory(), size);
    slice->open(cache::Step::storing, nullptr, size, {});
    while (body->size() < size) {
      if (unused_.data.empty()) {
        if (body->size() > 0) slice->publish(body, false);
        // Some origins send only so much of a range at a time.
        const uint64_t position = outline_.start_of(next_) + body->size();
        if (unused_.last) {
          if (position == asked_from_) co_return false;
          const bool will_do = co_await ask_from(position);
          if (!will_do || asked_from_ != position) co_return false;
        }
        unused_ = co_await fetch_->read_body(net::never);
        if (unused_.fault != Fault::none) co_return false;
      }
      const std::string_view part = unused_.data.substr(0, size - body->size());
      if (!body->append(part)) co_return end_with(503, Reason::memory);
      unused_.data.remove_prefix(part.size());
    }
    store(body, worker_.now() - began);
    downloads_.advance(*download_);
    if (++next_ == end_) fetch_->finish();
    slice->publish(body, true);
    co_return true;
  }

  Task<std::shared_ptr<cache::Broadcast>> await_demand() {
    Storage& storage = worker_.storage;
    co_await storage.wait_for_room(worker_.loop);
    const Duration pause = download_->follower_count() > 0 ? longest_pause_with_readers : longest_pause_alone;
    co_await storage.tiers.wait_for_writes(worker_.loop, pause);

    // Where the origin ignores ranges, what is left out now could only be had by fetching it all again.
    const bool fits = outline_.length <= storage.store.room_for_a_file() && !is_purged();
    for (net::Wake wake = net::Wake::ready;;) {
      if (auto slice = downloads_.next_slice(*download_, fits, wanted_.notifier())) co_return slice;
      if (wake == net::Wake::cancelled || (wake == net::Wake::timeout && download_->follower_count() == 0))
        co_return nullptr;
      fetch_->give_slot_back();
      wake = co_await wanted_.wait(net::now() + patience_without_readers);
    }
  }

  bool is_purged() const {
    return worker_.storage.store.purges().since(began_after_, {request_.key, tags_}) ==
           cache::Overtaken::hard;
  }

  // A file that the disk cannot hold would push everything else out of it, and then its own beginning.
  bool is_worth_disk() const {
    const uint64_t room = worker_.storage.store.room_for_a_file();
    return outline_.length <= room || outline_.start_of(next_) < room / 4 ||
           (file_.is_for_a_seek && next_ < first_ + slices_kept_of_a_seek);
  }

  void store(const cache::BodyPtr& body, Duration delta) const {
    cache::Store& store = worker_.storage.store;
    const std::string key = outline_.key_of(request_.key, next_);
    if (has_slice(worker_.storage, key) || is_purged()) return;
    const std::string head =
        concat("HTTP/1.1 206 Partial Content\r\nContent-Type: ", file_.fields.value("Content-Type"), "\r\n",
               "Cache-Control: no-transform\r\n");
    cache::Answer answer{head, "", "", tags_, request_.route->rules, 206};
    answer.stays_in_memory = !is_worth_disk();
    const Time now = worker_.now();
    cache::EntryPtr entry = cache::Entry::make(answer, body, {now, now, 0s, delta, 0s, life_of_a_slice});
    {
      cache::Store::Slot slot(store, key);
      // Warming is no crawl.
      slot.edit().standing.has_returned |= request_.is_own();
      slot.edit().put_entry(std::move(entry), 1);
    }
    store.note_growth();
  }

  bool end_with(int status, Reason reason) {
    failure_.status = status;
    failure_.reason = reason;
    return false;
  }

  Worker& worker_;
  Downloads& downloads_ = worker_.storage.downloads;
  std::shared_ptr<const Site> site_;
  SlicedFile file_;
  const cache::Outline& outline_ = file_.outline;
  const policy::Request& request_ = file_.subrequest->request;
  Downloads::DownloadPtr download_;
  uint64_t next_;
  uint64_t end_;
  std::unique_ptr<Fetch> fetch_;
  net::Event wanted_{worker_.loop};
  net::BodyPiece unused_;  // what the last read brought beyond a slice
  Downloads::Failure failure_{Downloads::try_again, Reason::origin_error};
  http::RequestHead sent_;
  uint64_t asked_from_ = 0;
  const uint64_t first_ = next_;
  const uint64_t began_after_ = worker_.storage.store.purges().head();
  const std::string tags_ = http::tags_of(file_.fields);
};

}  // namespace

void slice_answer(Worker& worker, std::shared_ptr<const Site> site, cache::FlightPtr flight,
                  const cache::Outline& outline, std::unique_ptr<Fetch> fetch) {
  // As for a relay, since the time that it takes is its readers'.
  fetch->give_slot_back();
  SlicedFile file{outline, fetch->arrival().head.fields, std::move(flight)};
  worker.loop.spawn(DownloadRun::run(std::make_unique<DownloadRun>(
      worker, std::move(site), std::move(file), worker.storage.downloads.add_whole(outline), 0,
      outline.count(), std::move(fetch))));
}

void fetch_slices(Worker& worker, std::shared_ptr<const Site> site, SlicedFile file,
                  Downloads::DownloadPtr download, uint64_t first, uint64_t end) {
  worker.loop.spawn(DownloadRun::run(std::make_unique<DownloadRun>(
      worker, std::move(site), std::move(file), std::move(download), first, end, nullptr)));
}

bool has_slice(Storage& storage, const std::string& key) {
  return !storage.store.entries_of(key).empty() || storage.tiers.has(key);
}

}  // namespace herdless::proxy
