#include "scoring/exploration.hpp"

#include <numeric>

namespace nearkin {
namespace {

constexpr float least_threshold = 3, share_of_mean = 0.2f;
constexpr std::size_t sample_size = 128, most_scored = 4096;
constexpr std::int64_t most_events_read = 500'000;
// Keeps the order random among items that have nothing in common with the history.
constexpr double least_similarity = 0.01;

// 0, 1, 2 to 3, 4 to 7, and so on.
int tier_of(Entry item) { return std::bit_width(std::uint64_t(item.value)); }

// Each item's users and impressions. Impressions are stored by user, so in large data only some users are read.
std::vector<float> exposures(const Dataset& data) {
  std::vector<float> counts = data.copy_of_degrees(items);
  if (data.totals().events(Role::impression) == 0) return counts;
  const auto& by_role = data.totals().events_by_role;
  const Index stride = 1 + std::reduce(by_role.begin(), by_role.end(), data.totals().ratings) / most_events_read;
  for (Index user = 0; user < data.ids(users).size(); user += stride) {
    for (const Event& event : data.events_of(user)) {
      if (event.is_interaction() && data.role(event) == Role::impression) counts[event.item()] += stride;
    }
  }
  return counts;
}

}  // namespace

LittleShown::LittleShown(std::shared_ptr<const Dataset> data, const ItemRecords& records,
                         std::shared_ptr<const Signal> content)
    : data_(std::move(data)), content_(std::move(content)) {
  const std::vector<float> exposure = exposures(*data_);
  double total = 0;
  for (const Index item : data_->ids(items).sorted()) {
    const bool is_known = records.count() > 0 ? records.listed()[item] : data_->degrees(items)[item] > 0;
    if (!is_known || records.hidden()[item]) continue;
    items_.push_back({item, exposure[item]});
    total += exposure[item];
  }
  const double threshold = std::max<double>(least_threshold, share_of_mean * total / (items_.size() + items_.empty()));
  std::erase_if(items_, [&](Entry item) { return item.value >= threshold; });
  std::ranges::stable_sort(items_, {}, tier_of);
}

Index LittleShown::Queue::pop() {
  while (sample_.empty() && read_ < all_.items_.size() && scored_ < most_scored) read_sample();
  if (sample_.empty()) return no_index;
  const Index item = sample_.back().index;
  sample_.pop_back();
  return item;
}

// Steps through each tier from a random place, by a random stride that meets each of its items once.
Entry LittleShown::Queue::next_entry() {
  const std::vector<Entry>& all = all_.items_;
  if (read_ == tier_end_) {
    tier_end_ = std::ranges::upper_bound(all, tier_of(all[read_]), {}, tier_of) - all.begin();
    tier_size_ = tier_end_ - read_;
    place_ = stable_hash("place", seed_) % tier_size_;
    stride_ = stable_hash("stride", seed_) % tier_size_;
    while (std::gcd(stride_, tier_size_) != 1) ++stride_;
  }
  ++read_;
  place_ = (place_ + stride_) % tier_size_;
  return all[tier_end_ - tier_size_ + place_];
}

// A weighted draw without replacement (Efraimidis and Spirakis, 2006), with a hash for each random number.
void LittleShown::Queue::read_sample() {
  const std::size_t end = std::min(read_ + sample_size, all_.items_.size());
  while (read_ < end) {
    if (const Entry item = next_entry(); is_eligible_(item.index)) sample_.push_back(item);
  }
  if (sample_.empty()) return;
  scored_ += sample_.size();
  const Ids& ids = all_.data_->ids(items);
  const std::vector<double> similarities = all_.content_->similarities(history_, sample_);
  for (std::size_t at = 0; auto& [item, value] : sample_) {
    const double similarity = std::max(similarities[at++], 0.0) + least_similarity;
    const double root_of_weight = similarity * similarity / (1 + value);
    const double uniform = ((stable_hash(ids.name(item), seed_) >> 12) + 0.5) * 0x1p-52;
    value = float(root_of_weight * root_of_weight / -std::log(uniform));
  }
  std::ranges::sort(sample_, {}, [&](Entry item) { return std::pair(item.value, ids.ranks()[item.index]); });
}

}  // namespace nearkin
