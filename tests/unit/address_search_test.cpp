#include <gtest/gtest.h>
#include <zlib.h>

#include "cache/flight/address_search.hpp"
#include "support/samples.hpp"

namespace herdless::test {

TEST(AddressSearchBudget, TheDecoderIsCountedAndWithoutRoomThePageIsTakenToBePersonal) {
  const std::string page(100'000, 'x');
  std::string packed(page.size(), ' ');
  uLongf size = packed.size();
  ASSERT_EQ(compress(reinterpret_cast<Bytef*>(packed.data()), &size,
                     reinterpret_cast<const Bytef*>(page.data()), page.size()),
            Z_OK);
  packed.resize(size);
  const policy::Routes routes = routes_of("ttl: 60s");
  const Sample sample(routes, "/", {"X-Forwarded-For: 192.0.2.1"});
  const http::Fields head = fields_of({"Content-Encoding: deflate"});
  cache::Memory memory(size_t{64} << 10U);
  {
    cache::AddressSearch first(sample.request, head, memory);
    first.read(packed, false);
    EXPECT_FALSE(first.has_found());
    EXPECT_GE(memory.used(), size_t{32} << 10U);

    // The first has taken the overdraft.
    cache::AddressSearch second(sample.request, head, memory);
    second.read(packed, false);
    EXPECT_TRUE(second.has_found());
  }
  EXPECT_EQ(memory.used(), 0U);
}

}  // namespace herdless::test
