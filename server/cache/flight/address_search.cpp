#include "cache/flight/address_search.hpp"

#include <brotli/decode.h>
#include <malloc.h>
#include <zlib.h>

#include <cstring>
#include <functional>
#include <span>

#include "http/caching/negotiation.hpp"

namespace herdless::cache {
namespace {

// An escaped IPv6 address, and the character after it.
constexpr size_t longest_match = 64;
// This bounds the time that one answer takes of a worker.
constexpr size_t most_decoded_bytes = size_t{256} << 20U;

// 192.0.2.1 is not in 192.0.2.17, nor 2001:db8::1 in 2001:db8::1f.
bool would_lengthen(std::string_view address, char neighbour) {
  return address.find('.') != std::string_view::npos ? http::is_digit(neighbour)
                                                     : http::hex_value(neighbour) >= 0;
}

}  // namespace

class AddressSearch::Decoder {
 public:
  Decoder(bool is_brotli, Memory& memory, std::string_view client)
      : charge_(memory), share_(memory.transit(), concat(client, " decoder"), Purpose::fill) {
    if (is_brotli) {
      brotli_ = BrotliDecoderCreateInstance(allocate, release, this);
      is_sound_ = brotli_ != nullptr;
    } else {
      zlib_.zalloc = [](void* self, uInt count, uInt size) { return allocate(self, size_t{count} * size); };
      zlib_.zfree = release;
      zlib_.opaque = this;
      is_sound_ = inflateInit2(&zlib_, 32 + MAX_WBITS) == Z_OK;  // with the wrapper of gzip or of deflate
    }
  }
  ~Decoder() { brotli_ != nullptr ? BrotliDecoderDestroyInstance(brotli_) : void(inflateEnd(&zlib_)); }

  // False if the bytes are not of this coding.
  bool decode(std::string_view packed, const std::function<void(std::string_view)>& take) {
    std::array<char, 16384> block;
    for (size_t size = block.size(); is_sound_ && (!packed.empty() || size == block.size());) {
      size = brotli_ != nullptr ? step_brotli(packed, block) : step_zlib(packed, block);
      is_sound_ &= (decoded_ += size) <= most_decoded_bytes;
      take({block.data(), size});
    }
    return is_sound_;
  }

 private:
  // A Brotli stream may ask for a window of 16 MiB, so the decoder's memory comes out of the budget.
  static void* allocate(void* decoder, size_t size) {
    Decoder& self = *static_cast<Decoder*>(decoder);
    if (!self.share_.try_resize(self.charge_.bytes() + size, Need::whole)) return nullptr;
    void* block = std::malloc(size);
    self.charge_.set(self.charge_.bytes() + malloc_usable_size(block));
    return block;
  }
  static void release(void* decoder, void* block) {
    Charge& charge = static_cast<Decoder*>(decoder)->charge_;
    charge.set(charge.bytes() - malloc_usable_size(block));
    std::free(block);
  }

  // Each takes some of `packed`, and gives how much it has written.
  size_t step_zlib(std::string_view& packed, std::span<char> block) {
    zlib_.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(packed.data()));
    zlib_.avail_in = static_cast<uInt>(packed.size());
    zlib_.next_out = reinterpret_cast<Bytef*>(block.data());
    zlib_.avail_out = static_cast<uInt>(block.size());
    const int code = inflate(&zlib_, Z_NO_FLUSH);
    packed.remove_prefix(packed.size() - zlib_.avail_in);
    // A gzip body may have several members.
    is_sound_ = code == Z_STREAM_END ? inflateReset(&zlib_) == Z_OK : code == Z_OK || code == Z_BUF_ERROR;
    return block.size() - zlib_.avail_out;
  }

  size_t step_brotli(std::string_view& packed, std::span<char> block) {
    size_t left = packed.size();
    size_t room = block.size();
    const auto* in = reinterpret_cast<const uint8_t*>(packed.data());
    auto* out = reinterpret_cast<uint8_t*>(block.data());
    const BrotliDecoderResult result =
        BrotliDecoderDecompressStream(brotli_, &left, &in, &room, &out, nullptr);
    packed.remove_prefix(packed.size() - left);
    is_sound_ =
        result != BROTLI_DECODER_RESULT_ERROR && (result != BROTLI_DECODER_RESULT_SUCCESS || left == 0);
    return block.size() - room;
  }

  Charge charge_;
  Reservation share_;
  z_stream zlib_{};
  BrotliDecoderState* brotli_ = nullptr;
  size_t decoded_ = 0;
  bool is_sound_ = false;
};

AddressSearch::AddressSearch(const policy::Request& request, const http::Fields& head, Memory& memory) {
  const policy::ClientAddresses addresses = request.addresses();
  add(addresses.client);
  for (const std::string_view address : addresses.unverified) add(address);
  has_found_ = is_in(head.wire());
  if (!addresses_.empty() && http::is_encoded(head))
    decoder_ = std::make_unique<Decoder>(head.has_token("Content-Encoding", "br"), memory, request.client());
}

AddressSearch::~AddressSearch() = default;

// Adds the address as it is, and as a URL would escape it.
void AddressSearch::add(std::string_view address) {
  if (address.find_first_of(".:") == std::string_view::npos) return;
  for (const std::string_view colon : {":", "%3A", "%3a"}) {
    std::string spelling;
    for (const char c : address) c == ':' ? void(spelling += colon) : spelling.push_back(c);
    if (spelling.size() < longest_match && std::ranges::count(addresses_, spelling) == 0)
      addresses_.push_back(std::move(spelling));
  }
}

void AddressSearch::read(std::string_view piece, bool is_last) {
  if (has_found_) return;
  if (!decoder_) search(piece);
  if (decoder_ && !decoder_->decode(piece, [this](std::string_view text) { search(text); }))
    has_found_ = true;
  if (is_last) search(" ");
}

void AddressSearch::search(std::string_view text) {
  tail_.append(text.substr(0, longest_match));
  has_found_ = has_found_ || is_in(tail_) || is_in(text);
  if (text.size() > longest_match) tail_ = text.substr(text.size() - longest_match);
  tail_.erase(0, tail_.size() - std::min(tail_.size(), longest_match));
}

// A match needs the character after it, so one at the end is found with the next piece. What comes before it
// does not matter, since that may be the digits of an escape such as `%20`.
bool AddressSearch::is_in(std::string_view text) const {
  for (const std::string& address : addresses_) {
    for (size_t at = 0; at + address.size() < text.size(); ++at) {
      const void* found = memmem(&text[at], text.size() - at - 1, address.data(), address.size());
      if (found == nullptr) break;
      at = static_cast<size_t>(static_cast<const char*>(found) - text.data());
      if (!would_lengthen(address, text[at + address.size()])) return true;
    }
  }
  return false;
}

}  // namespace herdless::cache
