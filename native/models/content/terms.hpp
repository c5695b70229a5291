// One text or label attribute of the catalogue: each item's terms, and each term's items.
//
// An edit gives a new version, which shares the rows that it does not change. Only counts are stored, since one more
// item changes every term's rarity and so every TF-IDF vector. Each item that has the attribute has a slot, so that
// one which few items have takes little memory.
#pragma once

#include <cmath>
#include <functional>

#include "common/mask.hpp"
#include "common/numbering.hpp"
#include "data/ids.hpp"

namespace nearkin {

// What a vector's norm is made of. With l = ln(1 + the items that have a term), these are the sums of count²,
// count² * l and count² * l² over its terms. They are fixed-point, so the order of edits does not change them.
struct Moments {
  static constexpr double unit = 1 << 24;
  std::uint32_t squares = 0;
  Index item = no_index;
  std::int64_t logs = 0, squared_logs = 0;
};

struct Document {
  Row counts;  // by term, in the order in which the item first has them
  Index slot;
};

class Terms {
 public:
  using Emit = std::function<void(std::string_view term)>;
  // Emits the terms of the item at this place of an edit. With none, the item loses the attribute.
  using Read = std::function<void(std::size_t at, const Emit&)>;

  static constexpr float most_repeats = 255;  // keeps the moments within their types

  // Each item comes once. A term counts up to `repeats` times in one item.
  Terms edited(std::span<const Index> items, const Read& read, float repeats) const;

  Document of(Index item) const {
    const Index slot = slots_.find(item);
    return {slot == no_index ? Row() : rows_[slot].view(), slot};
  }
  Row postings(Index term) const { return postings_[term].view(); }  // counts by slot, in no order
  const Moments& moments(Index slot) const { return moments_[slot]; }
  Mask having_any(std::span<const std::string_view> names) const;
  // The items in which each word of the text starts a term. None for a text without words.
  Mask matching(std::string_view text) const;

  std::size_t slots() const { return slots_.size(); }
  std::size_t width() const { return names_.size(); }  // above every term
  std::size_t bound() const { return bound_; }         // above every item

 private:
  void replace_postings(Index term, const Mask& changed, Row added, std::vector<Entry>& scratch);
  Terms compacted(float repeats) const;

  Ids names_;
  Numbering slots_;
  Paged<Shared<Entry>> rows_, postings_;
  std::vector<Moments> moments_;
  std::size_t live_ = 0;  // the rows and postings that are not empty
  Index bound_ = 0;
};

// The attribute's TF-IDF vectors in a catalogue of some size, and its weight in content.
class Vectors {
 public:
  Vectors(std::shared_ptr<const Terms> terms, std::size_t items, double weight)
      : terms(std::move(terms)), weight(weight), ceiling_(1 + std::log(1.0 + items)) {}

  // The smoothed inverse document frequency: 1 + ln((1 + items) / (1 + the items that have the term)).
  double rarity(Index term) const { return ceiling_ - std::log(1.0 + terms->postings(term).size()); }

  // The factor that brings count * rarity to a norm of 1, for a slot that has terms.
  double scale(Index slot) const {
    const Moments& sums = terms->moments(slot);
    const double cross = (sums.squared_logs - 2 * ceiling_ * sums.logs) / Moments::unit;
    return 1 / std::sqrt(ceiling_ * ceiling_ * sums.squares + cross);
  }

  std::shared_ptr<const Terms> terms;
  double weight;

 private:
  double ceiling_;
};

// Emits each run of letters and digits, in lower case. Beyond ASCII the text has been folded, and all counts as a
// letter.
void split_words(std::string_view text, const Terms::Emit& emit);

}  // namespace nearkin
