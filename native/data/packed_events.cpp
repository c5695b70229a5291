// An event is a byte of flags and three fields, each only as long as it needs to be:
//
//   bits 0-1  the length, less 1, of the key's step from the last key
//   bits 2-3  the value's form
//   bit  4    the time's step is in seconds, not microseconds
//   bits 5-7  the length of the time's step, where 7 stands for 8
//
// The number of events comes last, in 8 bytes, which also lets every field be read with one load.
#include "data/packed_events.hpp"

#include <bit>
#include <cstring>

namespace nearkin {
namespace {

static_assert(std::endian::native == std::endian::little);

enum ValueForm : unsigned { repeated, in_halves, as_float };
constexpr std::int64_t second = 1'000'000;
constexpr std::size_t longest_event = 1 + 4 + 4 + 8;

// So that the steps of times can wrap around.
std::uint64_t bits_of(std::int64_t time) { return std::uint64_t(time); }

unsigned length_of(std::uint64_t number) { return (std::bit_width(number) + 7) / 8; }

void write(std::uint8_t*& next, std::uint64_t number, unsigned length) {
  std::memcpy(next, &number, sizeof number);
  next += length;
}

std::uint64_t read(const std::uint8_t*& next, unsigned length) {
  static constexpr std::uint64_t masks[] = {0,           0xFF,        0xFFFF,     0xFFFFFF, 0xFFFFFFFF,
                                            ~0ull >> 24, ~0ull >> 16, ~0ull >> 8, ~0ull};
  std::uint64_t number;
  std::memcpy(&number, next, sizeof number);
  next += length;
  return number & masks[length];
}

void pack(const Event& event, const Event& last, std::uint8_t*& next) {
  const std::uint32_t key_step = event.key - last.key, value = std::bit_cast<std::uint32_t>(event.value);
  const unsigned key_length = std::max(length_of(key_step), 1u);

  const auto halves = std::uint8_t(2 * std::clamp(event.value, 0.0f, 127.0f));
  const ValueForm form = value == std::bit_cast<std::uint32_t>(last.value)      ? repeated
                         : value == std::bit_cast<std::uint32_t>(0.5f * halves) ? in_halves
                                                                                : as_float;

  const auto microseconds = std::int64_t(bits_of(event.time) - bits_of(last.time));
  const bool is_in_seconds = microseconds % second == 0;
  const std::int64_t step = is_in_seconds ? microseconds / second : microseconds;
  const std::uint64_t zigzag = bits_of(step) << 1 ^ bits_of(step >> 63);
  const unsigned time_length = std::min(length_of(zigzag), 7u);

  *next++ = (key_length - 1) | form << 2 | is_in_seconds << 4 | time_length << 5;
  write(next, key_step, key_length);
  write(next, form == in_halves ? halves : value, form * form);
  write(next, zigzag, time_length + (time_length == 7));
}

// `event` is the last one, and becomes the next.
void unpack(Event& event, const std::uint8_t*& next) {
  const unsigned flags = *next++, form = flags >> 2 & 3, time_length = flags >> 5;
  event.key += read(next, (flags & 3) + 1);
  const auto value = std::uint32_t(read(next, form * form));
  const float values[] = {event.value, 0.5f * std::uint8_t(value), std::bit_cast<float>(value)};
  event.value = values[form];
  const std::uint64_t zigzag = read(next, time_length + (time_length == 7)), step = zigzag >> 1 ^ -(zigzag & 1);
  event.time = std::int64_t(bits_of(event.time) + step * (flags & 16 ? second : 1));
}

}  // namespace

PackedEvents::PackedEvents(std::span<const Event> events) {
  if (events.empty()) return;
  const auto bytes = std::make_unique_for_overwrite<std::uint8_t[]>(longest_event * events.size() + 8);
  std::uint8_t* next = bytes.get();
  for (Event last{}; const Event& event : events) pack(event, std::exchange(last, event), next);
  write(next, events.size(), 8);
  bytes_ = Shared<std::uint8_t>({bytes.get(), next});
}

std::size_t PackedEvents::size() const {
  if (bytes_.view().empty()) return 0;
  const std::uint8_t* last = bytes_.view().last(8).data();
  return read(last, 8);
}

std::vector<Event> PackedEvents::unpacked() const {
  std::vector<Event> events(size());
  const std::uint8_t* next = bytes_.view().data();
  for (Event last{}; Event& event : events) {
    unpack(last, next);
    event = last;
  }
  return events;
}

std::vector<Event> PackedEvents::on_item(Index item) const {
  std::vector<Event> events;
  const std::uint8_t* next = bytes_.view().data();
  Event event{};
  for (std::size_t left = size(); left > 0 && event.item() <= item; --left) {
    unpack(event, next);
    if (event.item() == item) events.push_back(event);
  }
  return events;
}

}  // namespace nearkin
