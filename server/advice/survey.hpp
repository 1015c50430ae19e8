#pragma once

#include <deque>
#include <map>
#include <set>

#include "advice/past.hpp"
#include "advice/traits.hpp"
#include "http/url/url.hpp"
#include "observe/sampler.hpp"

namespace herdless::advice {

struct Render {
  Time at;
  Traits traits;
  Changes changes;
  http::ResponseHead answer;  // only the fields that decide on caching, with no cookie's value
  Duration time{};
  size_t company = 0;
  bool is_cut = false;  // only the start of its text was seen
};

// What has been seen of one path, whatever the query.
struct PageSamples {
  http::Url url;
  std::string shown_path;  // with a star for what may be a secret
  double requests = 0;
  std::vector<Traits> some_requests;  // a fair sample of them
  Baseline baseline;
  bool has_plain_baseline = false;  // of a request with no cookie, header or parameter
  std::deque<Render> renders;       // the latest, in order
  Past past;
  // It is for one query, whose page is too unlike the rest of its path's to be compared in detail.
  bool is_of_one_query = false;
  size_t bytes = 0;
};

// The digests of a site's traffic, in bounded memory. The least requested pages make room. For one thread.
class Survey {
 public:
  void add(const observe::Sampler::Batch& batch, size_t most_bytes);

  const std::map<std::string, PageSamples>& pages() const { return pages_; }
  // These two fade together, so that the last hour or so counts.
  double requests() const { return requests_; }
  Duration period() const { return latest_ - since_; }
  // By preset, how many answers had a sign of its app.
  const std::map<std::string, size_t>& signs() const { return signs_; }
  // By its name, by being hidden from scripts, or by being set only in answer to writes.
  bool may_be_a_login(const std::string& cookie) const;
  // Each scheme and host that has rendered a page, or has a tenth of the requests, which may all be hits.
  std::set<std::string> sites() const;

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
  std::map<std::string, bool> is_casual_;  // by cookie: a read has set it, for scripts too
  std::set<std::string> sites_;
  Random random_{1};
};

// Whether it has no cookie, and no header of its own.
bool is_bare(const Traits& traits);

}  // namespace herdless::advice
