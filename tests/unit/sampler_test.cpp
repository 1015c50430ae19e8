#include <gtest/gtest.h>

#include <deque>

#include "observe/sampler.hpp"

namespace herdless::observe {

TEST(Sampler, BodiesUnderWayOnAllWorkersShareOneLimitAndGiveItBack) {
  SampleQueue queue;
  std::vector<Sampler> samplers(100, Sampler(queue, 100));
  const std::string piece(RenderSample::longest_body / 4, 'x');
  std::deque<Sampler::Draft> drafts;
  size_t kept = 0;
  for (Sampler& sampler : samplers)
    kept += drafts.emplace_back(sampler, false).add_body(piece, false) ? 1 : 0;
  EXPECT_EQ(kept, 8U);

  drafts.clear();
  Sampler::Draft large(samplers.front(), false);
  for (int i = 0; i < 4; ++i) EXPECT_EQ(large.add_body(piece, false), i < 3);
  const SampleQueue::Batch batch = queue.take();
  ASSERT_EQ(batch.renders.size(), 1U);
  EXPECT_EQ(batch.renders[0].body.size(), RenderSample::longest_body);
}

}  // namespace herdless::observe
