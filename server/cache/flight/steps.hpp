#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

// Every state that a flight can be in. docs/architecture.md draws them.
namespace herdless::cache {

// How far a flight's work has come. cache::Fill moves it from step to step, and proxy/fetch/run does the I/O.
enum class Step : uint8_t {
  awaiting_turn,  // two renders of its page are under way that it cannot join
  consulting,     // the tiers are asked for the page
  queued,         // it waits for a slot at the origin
  fetching,       // the origin is asked, and no head has come
  storing,        // readers have the head, and the body is being kept
  relaying,       // readers have the head, and the body is kept only until they have passed it
  complete,       // readers can have all of it
  unshared,       // the answer is only for the request that caused the flight
  failed,         // it has failed, before or during the body
};

constexpr bool awaits_head(Step step) {
  return step < Step::storing;
}
constexpr bool has_ended(Step step) {
  return step >= Step::complete;
}

using Move = std::pair<Step, Step>;  // from and to

// Besides these, a flight that has not ended may always fail.
constexpr auto moves = std::to_array<Move>({
    {Step::awaiting_turn, Step::consulting},
    {Step::awaiting_turn, Step::fetching},  // it takes over a fetch that one request began alone
    {Step::consulting, Step::queued},
    {Step::consulting, Step::storing},  // a tier has the page
    {Step::queued, Step::fetching},
    {Step::fetching, Step::queued},  // a 304 was about some other copy
    {Step::fetching, Step::storing},
    {Step::fetching, Step::relaying},  // its length says that it will not fit
    {Step::fetching, Step::unshared},
    {Step::storing, Step::relaying},  // it has outgrown its room or its time
    {Step::storing, Step::complete},
    {Step::relaying, Step::complete},
});

constexpr bool may_move(Step from, Step to) {
  return to == Step::failed ? !has_ended(from) : std::ranges::count(moves, Move(from, to)) > 0;
}

// Whether requests that come now may join a flight in the table. A flight only ever moves down this list.
enum class JoinState : uint8_t {
  open,        // they join it
  closed,      // they join another flight of its variant, or its answer is one asker's
  overtaken,   // a purge or a refresh came after it began, so later requests share the next flight
  superseded,  // it is overtaken, and must not replace the later render that has been stored
};

}  // namespace herdless::cache
