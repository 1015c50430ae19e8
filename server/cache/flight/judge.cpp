#include "cache/flight/judge.hpp"

#include "cache/flight/slice.hpp"
#include "http/caching/conditional.hpp"
#include "policy/body/slicing.hpp"

namespace herdless::cache {
namespace {

using VerdictKind = ResponseVerdict::Kind;

ResponseVerdict judge_304(const policy::Request& sent, Arrival& arrival, const Entry& previous) {
  const Answer answer = previous.answer();
  http::ResponseHead stored = http::ResponseHead::from_wire(answer.head);
  if (!http::confirms(arrival.head.fields, stored.fields)) return {VerdictKind::other_copy};
  http::update_from_304(stored.fields, arrival.head.fields);
  policy::Verdict sharing = policy::judge(sent, stored, arrival.today);
  // An outline has no body to hand to one request alone. And a copy that was stored without these
  // conditions, as an earlier release's was, may have been made for somebody else.
  const std::string_view conditions = policy::audience::added_names_in(sharing.vary);
  if ((answer.is_outline && sharing.refusal) ||
      (!conditions.empty() && conditions != policy::audience::added_names_in(answer.vary)))
    return {VerdictKind::other_copy};
  arrival.head = std::move(stored);
  arrival.length = previous.body().size;
  return {.sharing = std::move(sharing), .is_revalidation = true};
}

VerdictKind kind_of(const policy::Request& sent, const Arrival& arrival, const FetchContext& context,
                    const policy::Verdict& sharing) {
  const int status = arrival.head.status;
  const bool copy_stands_in = policy::is_failure(status) && context.previous != nullptr &&
                              context.previous->freshness.serves_on_error(arrival.now);
  if (sharing.refusal.reason == policy::Reason::status && (sent.is_ranged || sent.is_conditional))
    return VerdictKind::partial;
  if (policy::may_depend_on_asker(status)) {
    // A pass does not know whether a copy could stand in, so its 408 or 429 is never kept.
    if (sharing.refusal || sent.credentials || copy_stands_in ||
        (context.is_untouched && policy::is_failure(status)))
      return VerdictKind::unstorable_denial;
  } else if (policy::is_failure(status) && (copy_stands_in || sharing.refusal)) {
    return sharing.is_notice ? VerdictKind::notice : VerdictKind::failure;
  }
  if (sharing.refusal) return VerdictKind::unshareable;
  if (context.is_untouched && !policy::stands_for_shared_fetch(sent, arrival.head, sharing.vary))
    return VerdictKind::page_from_pass;
  return policy::may_depend_on_asker(status) ? VerdictKind::denial : VerdictKind::page;
}

}  // namespace

ResponseVerdict judge(const policy::Request& sent, Arrival& arrival, const FetchContext& context) {
  const http::ResponseHead& head = arrival.head;
  if (context.download != nullptr && context.download->accept(arrival)) return {VerdictKind::slices};
  ResponseVerdict verdict = context.is_conditional && head.status == 304
                                ? judge_304(sent, arrival, *context.previous)
                                : ResponseVerdict{.sharing = policy::judge(sent, head, arrival.today)};
  if (verdict.kind == VerdictKind::other_copy) return verdict;
  // An error is never stored in the place of a slice.
  if (context.download != nullptr) verdict.sharing.refusal = policy::Reason::status;
  verdict.kind = kind_of(sent, arrival, context, verdict.sharing);
  if (!verdict.is_revalidation && arrival.length > context.max_object) {
    verdict.size = policy::may_be_sliced(sent, head, *arrival.length, context.room_for_a_file, arrival.today)
                       ? ResponseVerdict::Size::sliced
                       : ResponseVerdict::Size::too_large;
  }
  // Some files are only ever asked for in ranges, so their family must be learned from a 206.
  if (head.status == 206 && context.is_untouched) {
    http::ResponseHead whole = head;
    whole.status = 200;
    verdict.is_part_of_page = !policy::judge(sent, whole, arrival.today).refusal;
  }
  return verdict;
}

}  // namespace herdless::cache
