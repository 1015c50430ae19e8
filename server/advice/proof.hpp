#pragma once

#include <optional>
#include <unordered_map>

#include "advice/survey.hpp"
#include "policy/routing/routes.hpp"

// Decides whether a shared page has proved to be personal. herdless acts on a proof by itself, so a proof
// needs much more than a warning does: an edit, a nonce or one network's requests must never be enough.
namespace herdless::advice {

// Remembers which network each sampled render came from, since the survey has only a digest of the address.
class Senders {
 public:
  struct Sender {
    uint32_t network = 0;  // a digest of the /16 for IPv4, or of the /32 for IPv6
    bool is_public = false;
    bool is_ipv4 = false;
  };

  void add(std::string_view client);
  // Once there are many addresses, it forgets those that the survey has no render for.
  void trim(const Survey& survey);
  // Returns nothing for a request that herdless made itself.
  std::optional<Sender> of(const Render& render) const;

 private:
  std::unordered_map<uint32_t, Sender> by_address_;
};

// Returns the cookie, the header or the address that makes the page personal although these routes share it.
std::optional<Feature> proved_cause(const PageSamples& page, const policy::Routes& routes,
                                    const Senders& senders);

// Whether a visitor has got the page without their address in it, which refutes a proof about the address.
bool is_seen_without_address(const PageSamples& page, const Senders& senders);

// Returns the page's key if this render may have been stored with its visitor's credentials in the text. That
// is no proof, since anyone can send a cookie whose value is in the page, but it is a reason to drop the
// copy.
std::optional<std::string> key_that_shows_credentials(const observe::RenderSample& sample,
                                                      const PageSamples& page, const policy::Routes& routes);

}  // namespace herdless::advice
