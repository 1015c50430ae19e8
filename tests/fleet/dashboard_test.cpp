#include "fleet/fleet_fixture.hpp"

namespace herdless::test {

// A node that is slow to answer is left out of one search, so each search is repeated until it is whole.
TEST_F(Fleet, ASearchFindsThePagesOfOtherNodes) {
  const Member& holder = join();
  const Member& asked = join();
  for (const char* target : {"/a/", "/a/?page=2"}) holder.get(target);
  EXPECT_TRUE(eventually([&] {
    return asked.admin_get("/find?url=/a").body.find(R"("stored":true,"url":"http://site.test/a/")") !=
           std::string::npos;
  }));
  const std::string order = R"({"url": "http://site.test/a/?page=3", "list_other_copies": true})";
  EXPECT_TRUE(eventually([&] {
    return admin::Json::parse(asked.post("/purge", order).body)["other_copies"]["urls"] ==
           admin::Json::array({"http://site.test/a/", "http://site.test/a/?page=2"});
  }));
}

}  // namespace herdless::test
