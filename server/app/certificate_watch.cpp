#include "app/certificate_watch.hpp"

#include <map>

#include "observe/log.hpp"

namespace herdless::app {
namespace {

constexpr Duration certificate_interval = 500ms;

// What was last read from one certificate's files.
struct SeenFiles {
  net::Certificate::Texts texts;
  int times = 0;  // how many checks in a row have read this, up to three
};

// Loads the files at the second check that finds them the same, since a renewal writes one after the other.
// Returns true if it has replaced the certificate.
bool renew(net::CertificatePtr& in_use, const net::Identity& files, SeenFiles& seen) {
  net::Certificate::Texts texts;
  std::string problem;
  try {
    texts = net::Certificate::Texts::of(files);
  } catch (const std::runtime_error& error) {
    problem = error.what();
  }
  const bool is_in_use = in_use && in_use->texts() == texts;
  seen = {texts, is_in_use ? 0 : seen.texts == texts ? std::min(seen.times + 1, 3) : 1};
  if (seen.times != 2) return false;
  try {
    if (!problem.empty()) throw std::runtime_error(problem);
    in_use = std::make_shared<net::Certificate>(files, std::move(texts));
    observe::log_info(concat("using the certificate ", files.cert, ", which is valid until ",
                             http::format_date(in_use->expires_at())));
    return true;
  } catch (const std::runtime_error& error) {
    observe::log_error(concat(error.what(), in_use ? "; the old one stays" : "; waiting for it"));
    return false;
  }
}

}  // namespace

Task<> watch_certificates(net::Loop& loop, std::vector<config::Listen>& listeners,
                          std::function<void()> on_renewal) {
  std::map<size_t, SeenFiles> seen;  // by the certificate's position among all of them
  for (bool running = true; running;) {
    bool has_renewed = false;
    for (size_t position = 0; config::Listen & listen : listeners) {
      for (size_t i = 0; i < listen.identities.size(); ++i)
        has_renewed |= renew(listen.certificates[i], listen.identities[i], seen[position++]);
    }
    if (has_renewed) on_renewal();
    running = co_await net::sleep_for(loop, certificate_interval);
  }
}

}  // namespace herdless::app
