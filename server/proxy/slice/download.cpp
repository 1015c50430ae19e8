#include "proxy/slice/download.hpp"

#include "http/range.hpp"
#include "http/tags.hpp"
#include "observe/log.hpp"
#include "policy/sharing.hpp"
#include "policy/slicing.hpp"

namespace herdless::proxy {
namespace {

using net::Fault;
using policy::Reason;

// A slice is never fresh by itself, and good for as long as its outline leads to it.
constexpr Duration life_of_a_slice = 24h * 365;
constexpr Duration patience_without_readers = 500ms;
// For a disk that is behind. A reader loses little by it, however slow the disk is.
constexpr Duration longest_pause_with_readers = 10ms;
constexpr Duration longest_pause_alone = 1s;

class DownloadRun final : public Fetch::Demand {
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
  ~DownloadRun() override { downloads_.remove(download_, status_, reason_); }

  static Task<> run(std::unique_ptr<DownloadRun> self) {
    bool goes_on = true;
    if (!self->fetch_) goes_on = co_await self->ask_for_range();
    while (goes_on && self->next_ < self->end_) goes_on = co_await self->take_slice();
  }

 private:
  void on_change(std::function<void()>) override {}
  std::optional<size_t> waiters() override {
    return download_->follower_count() > 0 ? std::optional(download_->follower_count()) : std::nullopt;
  }

  Task<bool> ask_for_range() {
    fetch_ = std::make_unique<Fetch>(worker_, site_, request_, observe::FetchKind::fill);
    fetch_->claim().is_known_page = true;
    Fault fault = co_await fetch_->queue(origin::Lane::fill, this, request_.route->wait_timeout);
    if (fault == Fault::none) {
      http::RequestHead head = *request_.head;
      head.fields.set("Range", concat("bytes=", outline_.start_of(next_), '-', outline_.start_of(end_) - 1));
      fetch_->prepare(head);
      fault = co_await fetch_->start();
    }
    while (fault == Fault::none && !fetch_->has_head()) fault = co_await fetch_->read_head();
    if (fault != Fault::none) {
      co_return fault == Fault::cancelled ? false : end_with(fetch_->report(fault).status, reason_for(fault));
    }
    const bool will_do = take_head();
    if (status_ == Downloads::changed) co_await drop_outline();
    co_return will_do;
  }

  bool take_head() {
    const cache::Arrival& arrival = fetch_->arrival();
    const int status = arrival.head.status;
    if (status >= 500) return end_with(status, Reason::origin_error);
    if (policy::may_depend_on_asker(status) && status != 416)
      return end_with(Downloads::refused, Reason::status);

    const auto range = http::parse_content_range(arrival.head.fields.value("Content-Range"));
    const bool has_its_length =
        status == 206 ? range && range->length == outline_.length
                      : status == 200 && arrival.length.value_or(outline_.length) == outline_.length;
    if (!has_its_length || !policy::is_same_version(file_.fields, arrival.head.fields))
      return end_with(Downloads::changed, Reason::range);
    if (!may_be_shared(arrival)) return end_with(Downloads::refused, Reason::range);

    if (status == 200) {
      next_ = 0;
      end_ = outline_.count();
      return downloads_.make_whole(*download_, outline_);
    }
    const bool has_a_slice =
        range->first == outline_.start_of(next_) && range->last + 1 >= outline_.start_of(next_ + 1);
    return has_a_slice || end_with(Downloads::refused, Reason::range);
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
    if (storage.disk != nullptr) co_await storage.disk->recall_all(worker_.loop, request_.key, route);
    cache::Store::Slot(storage.store, request_.key).edit().replace_entries([&](const cache::EntryPtr& entry) {
      return entry->answer().is_outline && cache::Outline::in(entry->body()).id == outline_.id ? nullptr
                                                                                               : entry;
    });
    observe::log_warning("slices", concat(request_.key.substr(0, 200),
                                          " has changed between two ranges, and is fetched anew"));
  }

  Task<bool> take_slice() {
    const std::shared_ptr<cache::Broadcast> slice = co_await await_demand();
    if (!slice) co_return false;
    const Time began = worker_.now();
    const uint64_t size = outline_.size_of(next_);
    const cache::Body::Growing body = cache::Body::with_capacity(worker_.storage.store.memory(), size);
    slice->open(cache::Step::storing, nullptr, size, {});
    while (body->size() < size) {
      if (unused_.data.empty()) {
        if (body->size() > 0) slice->publish(body, false);
        if (unused_.last) co_return false;
        unused_ = co_await fetch_->relay_body(net::never);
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
    if (storage.disk != nullptr) co_await storage.disk->let_it_catch_up(worker_.loop, pause);

    // Where the origin ignores ranges, what is left out now could only be had by fetching it all again.
    const bool fits = storage.disk != nullptr && outline_.length <= storage.disk->totals().limit_bytes / 2;
    for (net::Wake wake = net::Wake::ready;;) {
      if (auto slice = downloads_.next_slice(*download_, fits, wanted_.notifier())) co_return slice;
      if (wake == net::Wake::cancelled || (wake == net::Wake::timeout && download_->follower_count() == 0))
        co_return nullptr;
      fetch_->give_slot_back();
      wake = co_await wanted_.wait(net::now() + patience_without_readers);
    }
  }

  void store(const cache::BodyPtr& body, Duration delta) const {
    cache::Store& store = worker_.storage.store;
    const std::string key = outline_.key_of(request_.key, next_);
    if (has_slice(worker_.storage, key)) return;
    const std::string tags = http::tags_of(file_.fields);
    const std::string head =
        concat("HTTP/1.1 206 Partial Content\r\nContent-Type: ", file_.fields.value("Content-Type"), "\r\n",
               "Cache-Control: no-transform\r\n");
    const cache::Answer answer{head, "", "", tags, request_.route->rules, 206};
    const Time now = worker_.now();
    cache::EntryPtr entry = cache::Entry::make(answer, body, {now, now, 0s, delta, 0s, life_of_a_slice});
    cache::Store::Slot(store, key).edit().put_entry(std::move(entry), 1);
    store.note_growth();
  }

  bool end_with(int status, Reason reason) {
    status_ = status;
    reason_ = reason;
    return false;
  }

  Worker& worker_;
  Downloads& downloads_ = worker_.storage.downloads;
  std::shared_ptr<const Site> site_;
  SlicedFile file_;
  const cache::Outline& outline_ = file_.outline;
  const policy::Request& request_ = file_.errand->request;
  Downloads::DownloadPtr download_;
  uint64_t next_;
  uint64_t end_;
  std::unique_ptr<Fetch> fetch_;
  net::Event wanted_{worker_.loop};
  net::BodyPiece unused_;  // what the last read brought beyond a slice
  int status_ = Downloads::try_again;
  Reason reason_ = Reason::origin_error;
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
  return !storage.store.entries_of(key).empty() || (storage.disk != nullptr && storage.disk->has(key));
}

}  // namespace herdless::proxy
