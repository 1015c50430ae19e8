#pragma once

#include "policy/request/request.hpp"

// What the cookies that an answer sets mean for sharing it, and for the visitor who caused it.
namespace herdless::policy {

// The name of a cookie that the answer sets and that the page may depend on, if there is one. `sent` is the
// request as the origin saw it.
std::optional<std::string_view> cookie_tied_to_page(const Request& sent, const http::Fields& answer,
                                                    bool says_public);

// The next two are for the answer to a shared fetch that `visitor` caused.

// The app did not see the cookies that the fetch left out, so it may have made new ones. They must not
// replace the visitor's own.
void remove_replacement_cookies(http::Fields& answer, const Request& visitor, bool sent_credentials);

// Whether a personal page was made for a new cookie only because the fetch left the visitor's own out. A form
// on it would fail with the visitor's cookie, so this is the one case in which a request is sent again.
bool only_replaces_removed_cookies(const http::ResponseHead& answer, const Request& visitor,
                                   bool sent_credentials);

}  // namespace herdless::policy
