#include <gtest/gtest.h>

#include "support/samples.hpp"

namespace herdless::test {

TEST(RecentResults, TheAnswerForOneRouteIsNeverGivenForAnother) {
  const Lines lines{"Cookie: theme=dark", "Accept: application/JSON"};
  // There are more routes than slots, and each takes the memory of the one before.
  for (int round = 0; round < 300; ++round) {
    const bool is_strict = round % 3 == 0;
    static const policy::Route strict = routes_of("headers: {bypass: ['Accept: *json']}").back();
    static const policy::Route lax =
        routes_of("headers: {bypass: ['Accept: *xml']}, cookies: {ignore: theme}").back();
    policy::Routes routes;
    routes.add(is_strict ? strict : lax);
    const Sample sample(routes, "/", lines);
    ASSERT_EQ(sample.request.is_personal(), is_strict) << round;
    ASSERT_EQ(sample.request.bypass.reason == policy::Reason::header, is_strict) << round;
  }
}

TEST(RecentResults, TextsThatShareASlotOrAreTooLongForOneKeepTheirOwnAnswers) {
  const policy::Routes routes = routes_of("cookies: {ignore: ['*a']}, headers: {bypass: ['X-A: *b']}");
  for (size_t size = 0; size < 300; ++size) {
    for (const char last : {'a', 'b', 'a', 'b'}) {
      const std::string text = std::string(size, 'x') + last;
      const Sample sample(routes, "/", {"Cookie: " + text + "=1", "X-A: " + text});
      ASSERT_EQ(sample.request.is_personal(), last == 'b') << text;
      ASSERT_EQ(sample.request.bypass.reason == policy::Reason::header, last == 'b') << text;
    }
  }
}

}  // namespace herdless::test
