// Answers are written straight in protobuf's wire format: building the messages in Python costs as much as ranking.
// The field numbers are those of protos/nearkin/v1/recommend.proto.
#pragma once

#include <bit>
#include <string>
#include <string_view>

namespace nearkin {

inline void append_field(std::string& message, int number, std::string_view bytes) {
  message += char(number << 3 | 2);
  std::size_t size = bytes.size();
  for (; size >= 0x80; size >>= 7) message += char(size | 0x80);
  message += char(size);
  message += bytes;
}

// Adds one Result to a response's `results`.
inline void append_result(std::string& response, std::string_view id, double score, std::string_view source) {
  static_assert(std::endian::native == std::endian::little);
  thread_local std::string result;
  result.clear();
  append_field(result, 1, id);
  result += char(2 << 3 | 1);
  result.append(reinterpret_cast<const char*>(&score), sizeof score);
  append_field(result, 3, source);
  append_field(response, 1, result);
}

}  // namespace nearkin
