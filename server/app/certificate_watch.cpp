#include "app/certificate_watch.hpp"

#include "observe/log.hpp"

namespace herdless::app {

bool CertificateWatch::renew(std::vector<config::Listen>& listeners) {
  const Changes earlier = std::exchange(changes_, {});
  bool has_renewed = false;
  for (size_t listener = 0; listener < listeners.size(); ++listener) {
    for (size_t index = 0; index < listeners[listener].identities.size(); ++index) {
      const net::Identity& files = listeners[listener].identities[index];
      net::CertificatePtr& in_use = listeners[listener].certificates[index];
      net::Certificate::Texts texts;
      std::string problem;
      try {
        texts = net::Certificate::Texts::of(files);
      } catch (const std::runtime_error& error) {
        problem = error.what();
      }
      if (in_use && in_use->texts() == texts) continue;
      const auto seen = earlier.find({listener, index});
      const bool is_steady = seen != earlier.end() && seen->second.texts == texts;
      changes_[{listener, index}] = {texts, is_steady};
      if (!is_steady || seen->second.is_judged) continue;
      try {
        if (!problem.empty()) throw std::runtime_error(problem);
        in_use = std::make_shared<net::Certificate>(files, std::move(texts));
        has_renewed = true;
        observe::log_info(concat("using the certificate ", files.cert, ", which is valid until ",
                                 http::format_date(in_use->expires_at())));
      } catch (const std::runtime_error& error) {
        observe::log_error(concat(error.what(), in_use ? "; the old one stays" : "; waiting for it"));
      }
    }
  }
  return has_renewed;
}

std::vector<net::ConnectionSetupPtr> setups_of(const config::Config& config) {
  std::vector<net::ConnectionSetupPtr> setups;
  for (const config::Listen& listen : config.listen) {
    net::ConnectionSetup setup{nullptr, listen.http2, {}};
    std::vector<net::CertificatePtr> present = listen.certificates;
    std::erase(present, nullptr);
    if (listen.has_tls()) setup.tls = net::TlsContext::for_server(std::move(present), listen.http2);
    if (listen.proxy_protocol) setup.balancers = config.trusted_proxies;
    setups.push_back(std::make_shared<net::ConnectionSetup>(std::move(setup)));
  }
  return setups;
}

}  // namespace herdless::app
