// One user's events as they are held in memory, in about half of the bytes of an array of them.
#pragma once

#include "data/event.hpp"

namespace nearkin {

class PackedEvents {
 public:
  PackedEvents() = default;
  explicit PackedEvents(std::span<const Event> events);

  std::size_t size() const;
  std::vector<Event> unpacked() const;
  // The events must be sorted by item. This reads all that come before the item's.
  std::vector<Event> on_item(Index item) const;

 private:
  Shared<std::uint8_t> bytes_;
};

}  // namespace nearkin
