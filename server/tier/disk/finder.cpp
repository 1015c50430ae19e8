#include "tier/disk/finder.hpp"

#include "net/reserve.hpp"

namespace herdless::disk {
namespace {

constexpr int8_t most_hit_score = 8;
// A page is popular if it is asked for again within as many disk hits as this part of memory has pages.
constexpr size_t part_of_memory_between_hits = 32;
// The worker tries these sizes in turn, to read a frame up to its body.
constexpr std::array<size_t, 2> start_sizes{768, 8192};
constexpr size_t largest_file_piece = size_t{128} << 10U;

// Works out which of a page's copies a request selects, as reading them reveals their Vary.
class VariantFinder {
 public:
  explicit VariantFinder(const policy::Request& request) : request_(request) { learn(""); }

  void learn(std::string_view vary) {
    const uint32_t variant = vary.empty() ? CopyId::variant_of(vary, request_.partition)
                                          : CopyId::variant_of(vary, policy::variant_values(request_, vary));
    known_.emplace_back(CopyInfo::vary_of(vary), variant);
  }
  bool may_be(const CopyInfo& info) const {
    const auto found = std::ranges::find(known_, info.vary, &std::pair<uint8_t, uint32_t>::first);
    return found == known_.end() || std::ranges::count(known_, std::pair(info.vary, info.variant)) > 0;
  }

 private:
  const policy::Request& request_;
  boost::container::small_vector<std::pair<uint8_t, uint32_t>, 2> known_;
};

struct SegmentBody final : tier::FileBody {
  SegmentBody(SegmentReader& source, net::Loop& own_loop, cache::Reservation& reserved)
      : reader(source), loop(own_loop), room(reserved) {}

  // A client that has used up its share goes on in the small pieces that are always granted.
  Task<std::string_view> read(uint64_t offset) override {
    piece.reset();
    if (!room.try_resize(largest_file_piece)) room.resize(cache::Transit::allowance);
    piece = co_await reader.read_piece(loop, segment, start + offset, std::min(room.bytes(), size - offset));
    co_return piece ? std::string_view(*piece) : std::string_view();
  }

  SegmentReader& reader;
  net::Loop& loop;
  cache::Reservation& room;
  SegmentPtr segment;
  Position start = no_position;
  uint64_t size = 0;
  std::string encoded_head;
  SegmentReader::Text piece;
};

// The compressor works only on entries in memory, so such a page has to move there once.
bool awaits_compression(bool lacks_forms, const tier::Read& read) {
  return lacks_forms && read.can_compress && http::wants_a_coding(read.request.head->fields);
}

}  // namespace

Task<> Finder::read(const tier::Read& read, tier::Copy& copy) {
  const policy::Request& request = read.request;
  const Duration timeout = request.route->wait_timeout / 2;
  if (shared_.state == State::opening) co_await shared_.await_index(read.loop, timeout);
  if (shared_.state != State::open) co_return;
  const uint64_t page = hash_of(request.key);
  const bool is_promoted = read.needs_entry || read.may_meet_esi || is_popular(page);
  const MemoryIndex::Copies copies = shared_.index.copies_of(page);
  for (const cache::EntryPtr& entry : copies.unwritten) {
    if (entry->answer().matches(request)) co_return void(copy.stored.entry = entry);
  }

  VariantFinder variants(request);
  for (const CopyInfo& info : copies.infos) {
    if (!variants.may_be(info)) continue;
    if (info.size > cache::Transit::allowance)
      copy.room = {shared_.store.memory().transit(), request.client(), cache::Purpose::tier_read};
    // An entry that moves into the store needs its room only briefly, so it may use the overdraft.
    const bool goes_to_store = is_promoted && has_memory_for(info);
    const bool may_pass = !read.needs_entry && !read.may_meet_esi;
    bool is_whole = goes_to_store ? copy.room.try_resize(info.size, cache::Need::whole)
                                  : may_pass && info.size <= SegmentReader::largest_at_once &&
                                        copy.room.try_resize(info.size);
    if (read.needs_entry && goes_to_store && !is_whole)
      is_whole =
          co_await net::reserve(read.loop, copy.room, info.size, net::now() + timeout, cache::Need::whole);
    if (is_whole && !is_promoted && copies.infos.size() == 1 && open_for_sendfile(read, info, copy))
      co_return count_hit(info);

    if (is_whole) {
      const SegmentReader::Wanted wanted{read.loop, request.key, *request.route, request.site,
                                         is_promoted ? cache::Body::Place::best : cache::Body::Place::heap};
      copy.stored.entry = co_await reader_.read_entry(wanted, info);
    } else if (!read.needs_entry) {
      co_await open_in_pieces(read, info, copy);
    }
    const cache::EntryPtr& entry = copy.stored.entry;
    if (!entry && !copy.file) {
      if (!shared_.segments.find(segment_of(info.position))) copy.stored.position = info.position;
      co_return;
    }
    if (entry) copy.answer = entry->answer();
    const size_t body_size = entry ? entry->body().size : copy.bytes.size;
    if (!copy.answer.matches(request) ||
        (!copy.answer.is_outline && body_size > shared_.store.settings().max_object)) {
      variants.learn(copy.answer.vary);
      copy = {};
      continue;
    }
    copy.stored.position = info.position;
    const bool passes_through =
        entry && !goes_to_store && !copy.answer.is_outline && !awaits_compression(entry->lacks_forms(), read);
    if (passes_through &&
        shared_.current_times(request.key, copy.answer, entry->freshness, info.position) == entry->freshness)
      copy.times = entry->freshness;
    co_return count_hit(info);
  }
}

bool Finder::open_for_sendfile(const tier::Read& read, const CopyInfo& info, tier::Copy& copy) const {
  if (!read.sends_from_files || !info.is_verified || info.size < cache::Body::file_threshold) return false;
  const uint64_t offset = offset_of(info.position);
  SegmentPtr segment = shared_.segments.find(segment_of(info.position));
  std::optional<Frame> frame;
  for (size_t i = 0; segment && i < start_sizes.size() && !frame; ++i) {
    thread_local std::array<char, start_sizes.back()> start;
    if (!segment->read_if_cached(offset, std::span(start).first(start_sizes[i]))) return false;
    frame = Frame::read_start({start.data(), start_sizes[i]}, shared_.timeline);
  }
  if (!frame || !segment->can_send(offset, info.size)) return false;
  const bool may_have_form = frame->forms_are_made ? frame->has_forms() : read.can_compress;
  const bool is_compressible = frame->record.answer.is_compressible;
  if (is_compressible && may_have_form && http::wants_a_coding(read.request.head->fields)) return false;
  copy.times = times_of(*frame, read.request, info);
  if (!copy.times) return false;
  copy.answer = frame->record.answer;
  copy.bytes = {nullptr, frame->body_size, segment->descriptor(), offset + frame->body_offset, true};
  copy.file = std::move(segment);
  return true;
}

Task<> Finder::open_in_pieces(const tier::Read& read, CopyInfo info, tier::Copy& copy) {
  const policy::Request& request = read.request;
  auto body = std::make_unique<SegmentBody>(reader_, read.loop, copy.room);
  body->segment = shared_.segments.find(segment_of(info.position));
  if (!body->segment) co_return;
  const SegmentReader::Text start = co_await reader_.read_start(read.loop, body->segment, info);
  const std::optional<Frame> frame = start ? Frame::read_start(*start, shared_.timeline) : std::nullopt;
  if (!frame) co_return;
  copy.answer = frame->record.answer;
  const bool lacks_forms = copy.answer.is_compressible && !frame->forms_are_made;
  if (!copy.answer.is_outline && !(awaits_compression(lacks_forms, read) && has_memory_for(info)))
    copy.times = times_of(*frame, request, info);
  body->start = info.position + frame->body_offset;
  body->size = frame->body_size;

  // Ranges, conditions and ESI all work on the uncompressed body.
  http::CodingWeights weights{};
  if (frame->has_forms() && !request.is_ranged && !request.is_conditional && !read.may_meet_esi)
    weights = http::coding_weights(request.head->fields);
  for (size_t i = 0; i < weights.size(); ++i) weights[i] = frame->form_sizes[i] > 0 ? weights[i] : 0;
  if (const auto best = static_cast<size_t>(std::ranges::max_element(weights) - weights.begin());
      weights[best] > 0) {
    body->start += frame->body_size + (best > 0 ? frame->form_sizes[0] : 0);
    body->size = frame->form_sizes[best];
    body->encoded_head =
        http::encoded_head(http::ResponseHead::from_wire(copy.answer.head), http::codings[best]).wire();
    copy.answer.head = body->encoded_head;
  }
  copy.file = start;
  copy.bytes.size = body->size;
  copy.pieces = std::move(body);
}

std::optional<policy::Freshness> Finder::times_of(const Frame& frame, const policy::Request& request,
                                                  const CopyInfo& info) const {
  if (frame.record.key != request.key) return std::nullopt;
  return shared_.current_times(request.key, frame.record.answer,
                               policy::capped(frame.record.freshness, *request.route), info.position);
}

Task<> Finder::read_all(net::Loop& loop, std::string key, std::shared_ptr<const policy::Route> route,
                        std::vector<cache::EntryPtr>& found) {
  cache::Store& store = shared_.store;
  const Duration timeout = route->wait_timeout / 2;
  if (shared_.state == State::opening) co_await shared_.await_index(loop, timeout);
  if (shared_.state != State::open) co_return;
  const auto take = [&](const cache::EntryPtr& entry, Position position) {
    if (!entry || entry->answer().rules != route->rules) return;
    cache::Store::PageLock(store, key).restore({entry, position});
    store.note_growth();
    found.push_back(entry);
  };
  const MemoryIndex::Copies copies = shared_.index.copies_of(hash_of(key));
  for (const cache::EntryPtr& entry : copies.unwritten) take(entry, no_position);
  const std::shared_ptr<const void> route_owner = route;
  const SegmentReader::Wanted wanted{loop, key, *route, route_owner};
  for (const CopyInfo& info : copies.infos) {
    if (shared_.is_in_memory(key, info.id())) continue;
    cache::Reservation room(store.memory().transit(), "disk", cache::Purpose::tier_read);
    const bool has_room =
        co_await net::reserve(loop, room, info.size, net::now() + timeout, cache::Need::whole);
    if (!has_room) co_return;
    const cache::EntryPtr entry = co_await reader_.read_entry(wanted, info);
    if (entry) count_hit(info);
    take(entry, info.position);
  }
}

bool Finder::is_popular(uint64_t page) {
  cache::Store& store = shared_.store;
  if (store.has_room_for(cache::part::room_to_promote(shared_.max_memory()))) return true;
  // While the writer is behind, the page that this one would push out may not have been written yet.
  return recent_.has_seen(page, store.totals().entries / part_of_memory_between_hits + 16) &&
         !shared_.is_behind();
}

// Slow readers keep the large bodies that they were given in memory, where evicting cannot free them.
bool Finder::has_memory_for(const CopyInfo& info) const {
  const cache::Memory& memory = shared_.store.memory();
  const size_t most = memory.limit() + cache::part::promotion_overshoot(memory.limit());
  return info.size < cache::Body::file_threshold || (!memory.has_too_much_pinned() && memory.used() < most);
}

void Finder::count_hit(const CopyInfo& info) {
  shared_.counts.hits.fetch_add(1, std::memory_order_relaxed);
  if (info.hit_score >= most_hit_score) return;
  shared_.index.change(info.id(), [](CopyInfo& own) {
    own.hit_score = std::min(most_hit_score, static_cast<int8_t>(std::max<int8_t>(own.hit_score, 0) + 2));
  });
}

}  // namespace herdless::disk
