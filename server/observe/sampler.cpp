#include "observe/sampler.hpp"

namespace herdless::observe {
namespace {

constexpr size_t most_request_bytes = size_t{2} << 20U;

size_t most_render_bytes(bool is_observing) {
  return size_t{is_observing ? 8U : 1U} << 20U;
}

size_t head_bytes_of(const RenderSample& sample) {
  return sample.request.head.target.size() + sample.request.head.fields.wire().size() +
         sample.answer.fields.wire().size();
}

}  // namespace

bool Sampler::wants_render(Time now, bool is_observing) {
  if (renders_.pick(now, gap(is_observing), saved_up) == 0) return false;
  size_t bytes = 0;
  for (const Draft* draft : drafts_) bytes += head_bytes_of(draft->sample);
  return bytes < most_render_bytes(is_observing) / static_cast<size_t>(workers_);
}

bool Sampler::Draft::add_body(std::string_view data, bool is_last) {
  SampleQueue& queue = sampler_.queue_;
  data = data.substr(0, RenderSample::longest_body - bytes_);
  bytes_ += data.size();
  // One large body that stalls still leaves room for small ones.
  if ((queue.draft_bytes_ += data.size()) > RenderSample::longest_body + most_render_bytes(is_observing_))
    return false;
  sample.body.append(data);
  if (!is_last && bytes_ < RenderSample::longest_body) return true;
  queue.add_render(std::move(sample), is_observing_);
  return false;
}

void SampleQueue::add_request(std::string_view scheme, const http::RequestHead& head, uint32_t weight,
                              Time now) {
  const std::lock_guard lock(mutex_);
  if (request_text_.size() > most_request_bytes) return;
  // A zero byte separates the samples, since no head contains one.
  append(request_text_, weight, ' ', now.time_since_epoch().count(), ' ', scheme, ' ', head.method, ' ',
         head.target, '\n', head.fields.wire(), '\0');
}

void SampleQueue::add_render(RenderSample sample, bool is_observing) {
  const std::lock_guard lock(mutex_);
  if (render_bytes_ > most_render_bytes(is_observing)) return;
  render_bytes_ += sample.body.size() + head_bytes_of(sample);
  renders_.push_back(std::move(sample));
}

SampleQueue::Batch SampleQueue::take() {
  std::unique_lock lock(mutex_);
  const std::string text = request_text_;
  request_text_.clear();
  Batch batch{{}, std::exchange(renders_, {})};
  render_bytes_ = 0;
  lock.unlock();
  // Renders end in any order, in which one edit of a page would look like several.
  std::ranges::stable_sort(batch.renders, {}, [](const RenderSample& each) { return each.request.at; });

  for (std::string_view rest = text; !rest.empty();) {
    std::string_view one = http::take_until(rest, '\0');
    const auto number = [&] { return http::parse_decimal(http::take_until(one, ' ')).value_or(0); };
    RequestSample& sample = batch.requests.emplace_back();
    sample.weight = static_cast<uint32_t>(number());
    sample.at = Time(Duration(number()));
    sample.scheme = http::take_until(one, ' ');
    sample.head.method = http::take_until(one, ' ');
    sample.head.target = http::take_until(one, '\n');
    sample.head.fields = http::Fields::from_wire(one);
  }
  return batch;
}

}  // namespace herdless::observe
