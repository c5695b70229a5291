// Keeps the item lists of plain cosine current at the cost of what has changed, and not of the size of the data.
//
// A changed pair alters its item's scale, and its dot products with the user's other items. Another list is visited
// only if it has such a product to renew, or if the new scale takes the item into it, out of it, or between its
// neighbours and its spares.
#pragma once

#include "neighbours/lists.hpp"
#include "neighbours/product_cache.hpp"

namespace nearkin {

class ItemUpdater {
 public:
  // For lists that are all built, from `data`.
  explicit ItemUpdater(Dataset data) : data_(std::move(data)) {}

  // Brings those lists up to `data`, and then stands for that. False, with the lists untouched, if so much has changed
  // that a search is quicker. After that, or an exception, it is of no more use.
  bool update(Lists& lists, const Dataset& data, Workers& workers);
  void drop_cache() { cache_ = {}; }

 private:
  friend class ItemUpdate;

  // The new dot product of a list's own item with another.
  struct Offer {
    Index list;
    Entry entry;
  };

  // Of one thread. The buffers have a value for each item, and `products`, `amounts` and `marks` are 0 between uses.
  struct alignas(line_bytes) Scratch {
    Buffer<double> products, amounts;
    Buffer<bool> marks;
    Buffer<Index> places;
    std::vector<Index> crossed, run_low;
    std::vector<Entry> entries;
    std::vector<Candidate> candidates;
    std::vector<Offer> offers;
  };

  Dataset data_;
  ProductCache cache_;
  std::vector<float> floors_, cuts_;  // as in ChangedItem; empty until the first update
  std::vector<Scratch> scratches_;
};

}  // namespace nearkin
