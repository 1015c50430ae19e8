#include "cache/compress/gunzip.hpp"

namespace herdless::cache {

size_t Inflater::write(std::string_view packed, std::string& text, size_t most) {
  // A file that was appended to has several members.
  if (is_complete() && !packed.empty() && gzip_magic.starts_with(packed.substr(0, 2)))
    code_ = inflateReset(&stream_);
  if (code_ != Z_OK || packed.empty()) return packed.size();
  text.resize(text.size() + most);
  stream_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
  stream_.avail_in = static_cast<uInt>(packed.size());
  stream_.next_out = reinterpret_cast<Bytef*>(&text[text.size() - most]);
  stream_.avail_out = static_cast<uInt>(most);
  code_ = inflate(&stream_, Z_NO_FLUSH);
  text.resize(text.size() - stream_.avail_out);
  return packed.size() - stream_.avail_in;
}

std::optional<std::string> gunzip(std::string_view packed, size_t most) {
  constexpr size_t step_size = 65536;
  Inflater inflater;
  std::string text;
  for (size_t used = 0; used < packed.size() && text.size() <= most;)
    used += inflater.write(packed.substr(used), text, step_size);
  return inflater.is_complete() || text.size() > most ? std::optional(std::move(text)) : std::nullopt;
}

}  // namespace herdless::cache
