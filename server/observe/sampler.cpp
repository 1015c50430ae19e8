#include "observe/sampler.hpp"

namespace herdless::observe {
namespace {

// These limits are for all workers together, between two calls of take().
constexpr int64_t most_request_bytes = int64_t{2} << 20U;
constexpr int64_t most_render_bytes = int64_t{1} << 20U;
constexpr int64_t most_render_bytes_observing = int64_t{8} << 20U;

size_t head_bytes_of(const RenderSample& sample) {
  return sample.request.head.target.size() + sample.request.head.fields.wire().size() +
         sample.answer.fields.wire().size();
}

}  // namespace

bool Sampler::has_room_for_heads(bool is_observing) const {
  size_t bytes = 0;
  for (const Draft* draft : drafts_) bytes += head_bytes_of(draft->sample);
  return bytes < share_of_render_bytes(is_observing);
}

void Sampler::add_request(std::string_view scheme, const http::RequestHead& head, uint32_t weight, Time now) {
  const std::lock_guard lock(mutex_);
  if (std::ssize(request_text_) > most_request_bytes / workers_) return;
  // A zero byte separates the samples, since no head contains one.
  append(request_text_, weight, ' ', now.time_since_epoch().count(), ' ', scheme, ' ', head.method, ' ',
         head.target, '\n', head.fields.wire(), '\0');
}

size_t Sampler::share_of_render_bytes(bool is_observing) const {
  return static_cast<size_t>((is_observing ? most_render_bytes_observing : most_render_bytes) / workers_);
}

bool Sampler::Draft::add_body(std::string_view data, bool is_last) {
  data = data.substr(0, RenderSample::longest_body - bytes_);
  // One large body that stalls still leaves room for small ones.
  const size_t room = RenderSample::longest_body + sampler_.share_of_render_bytes(is_observing_);
  if (sampler_.draft_bytes_ + data.size() > room) return false;
  sample.body.append(data);
  bytes_ += data.size();
  sampler_.draft_bytes_ += data.size();
  if (!is_last && bytes_ < RenderSample::longest_body) return true;
  sampler_.add_render(std::move(sample), is_observing_);
  return false;
}

void Sampler::add_render(RenderSample sample, bool is_observing) {
  const std::lock_guard lock(mutex_);
  if (render_bytes_ > share_of_render_bytes(is_observing)) return;
  render_bytes_ += sample.body.size() + head_bytes_of(sample);
  render_samples_.push_back(std::move(sample));
}

Sampler::Batch Sampler::take() {
  std::unique_lock lock(mutex_);
  const std::string text = request_text_;
  request_text_.clear();
  Batch batch{{}, std::exchange(render_samples_, {})};
  render_bytes_ = 0;
  lock.unlock();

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
