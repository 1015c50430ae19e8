#pragma once

#include "cache/object/entry.hpp"
#include "policy/sharing/sharing.hpp"

namespace herdless::cache {

// The final head of an origin's answer, without hop-by-hop fields.
struct Arrival {
  http::ResponseHead head;
  std::optional<uint64_t> length;
  Time sent_at;
  Time now;
  http::Date today;
  std::string cookies = {};  // the Set-Cookie lines that the head lost when it was shared
};

class Download;

// What the judge must know besides the request and the answer.
struct FetchContext {
  size_t max_object = 0;
  uint64_t room_for_a_file = 0;     // on the disk
  const Entry* previous = nullptr;  // the copy that the fetch refreshes
  bool is_conditional = false;      // the fetch asked whether `previous` is still good
  bool is_untouched = false;        // the request went as it came, and not as a shared fetch
  Download* download = nullptr;     // set if the fetch asked for slices
};

// What a head means for the cache.
struct ResponseVerdict {
  enum class Kind {
    page,               // it may be stored and shared
    page_from_pass,     // it could be stored, but a shared fetch might have got another answer
    denial,             // its status, such as 403, may apply only to this client, and may be kept for it
    unstorable_denial,  // the same, but it may not be kept
    notice,             // it is an outage page, which may go to any request that has no stale copy
    failure,            // the origin is in trouble, and the answer is not for others
    partial,            // it answers the request's own range or condition
    unshareable,        // it is for the request that caused it and nobody else
    other_copy,         // it is a 304 that cannot renew `previous`, so the origin must be asked again
    slices,             // it answers a request for slices, and Download::fit says how well
  };
  enum class Size { fits, sliced, too_large };

  Kind kind = Kind::page;
  policy::Verdict sharing = {};
  Size size = Size::fits;        // as far as the head tells
  bool is_revalidation = false;  // it is a 304 that renews `previous`
  bool is_part_of_page = false;  // it is a 206, and the whole could be shared
};

// The one judge of an origin's head, for flights and passes alike. It reads no store and no clock. For a
// revalidation it turns `arrival` into the whole answer that the 304 stands for.
ResponseVerdict judge(const policy::Request& sent, Arrival& arrival, const FetchContext& context);

}  // namespace herdless::cache
