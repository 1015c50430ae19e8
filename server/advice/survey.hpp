#pragma once

#include <deque>
#include <map>
#include <set>

#include "advice/edit_history.hpp"
#include "advice/purge_senders.hpp"
#include "advice/sessions.hpp"
#include "advice/traits.hpp"
#include "http/caching/cache_control.hpp"
#include "http/url/url.hpp"
#include "observe/sampler.hpp"

namespace herdless::advice {

struct Render {
  http::CacheControl control() const { return http::parse_cache_control(answer.fields); }
  bool is_public() const { return control().is_public || control().s_maxage > 0s; }

  Time at;
  Traits traits;
  Changes changes;
  http::ResponseHead answer;  // only the fields that decide on caching, with no cookie's value
  Duration time{};
  size_t concurrency = 0;
  bool is_cut = false;    // only the start of its text was seen
  bool has_form = false;  // one that is sent by POST
};

// The samples of one path, with any query.
struct PageSamples {
  const http::ResponseHead& last_answer() const { return renders.back().answer; }

  http::Url url;
  std::string shown_path;  // with a star for what may be a secret
  double requests = 0;
  std::vector<Traits> some_requests;  // a uniform sample of the requests
  std::vector<Time> request_times;    // of those
  // These count the sampled answers to GET, and those that were a 429 or a 5xx. A failure is not a render.
  double answers = 0;
  double failures = 0;
  Baseline baseline;
  bool has_plain_baseline = false;  // the baseline's request had no cookie, header or parameter
  std::deque<Render> renders;       // the latest, in order
  EditHistory history;
  // True if these samples are for one query, whose page differs too much from the others of its path to be
  // compared in detail.
  bool is_of_one_query = false;
  size_t bytes = 0;
};

// Keeps digests of a site's traffic in bounded memory, by evicting the least requested pages. It is not
// thread-safe.
class Survey {
 public:
  void add(const observe::SampleQueue::Batch& batch, size_t most_bytes);

  const std::map<std::string, PageSamples>& pages() const { return pages_; }
  // These two decay together, so that about the last hour counts.
  double requests() const { return requests_; }
  Duration period() const { return latest_ - since_; }
  // By preset, how many answers had a sign of its app.
  const std::map<std::string, size_t>& signs() const { return signs_; }
  // A cookie may be a login if its name suggests so, if it is HttpOnly, or if only writes set it.
  bool may_be_a_login(const std::string& cookie) const;
  // Returns each scheme and host that has rendered a page, or that has a tenth of the requests, which may all
  // be hits.
  std::set<std::string> sites() const;
  const StrangerSessions& sessions() const { return sessions_; }
  const PurgeSenders& purge_senders() const { return purge_senders_; }

 private:
  void add(const observe::RequestSample& request);
  void add(const observe::RenderSample& sample);
  void add(PageSamples& page, Render render, std::string_view text);
  PageSamples* page_of(const observe::RequestSample& request, std::string_view query = {});
  void recount(PageSamples& page);
  void make_room(size_t most_bytes);

  std::map<std::string, PageSamples> pages_;
  size_t bytes_ = 0;
  double requests_ = 0;
  Time since_;
  Time latest_;
  std::map<std::string, size_t> signs_;
  std::map<std::string, bool> is_script_cookie_;  // by cookie: whether a GET has set it without HttpOnly
  std::set<std::string> sites_;
  StrangerSessions sessions_;
  PurgeSenders purge_senders_;
  Random random_{1};
};

}  // namespace herdless::advice
