#include "net/block_pool.hpp"

#include <gtest/gtest.h>

#ifdef HERDLESS_CHECKS_ADDRESSES
#include <sanitizer/asan_interface.h>
#endif

namespace herdless::test {

TEST(BlockPool, AFreedFrameIsUsedAgainUnlessTheSanitizerMustSeeItsUse) {
  net::BlockPool pool;
  pool.open();
  void* const frame = pool.take(200);
  const auto address = reinterpret_cast<uintptr_t>(frame);
  pool.give_back(frame, 200);
  void* const next = pool.take(200);
#ifdef HERDLESS_CHECKS_ADDRESSES
  EXPECT_EQ(__asan_address_is_poisoned(reinterpret_cast<void*>(address)), 1);
#else
  EXPECT_EQ(reinterpret_cast<uintptr_t>(next), address);
#endif
  pool.give_back(next, 200);
  pool.close();
}

}  // namespace herdless::test
