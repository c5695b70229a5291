// An array whose copies share every page that neither has edited, so that a new version costs what it changes.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <vector>

namespace nearkin {

// Pages are held in directories, which copies share in the same way.
constexpr std::size_t page_size = 64, directory_size = 64 * page_size;

template <class T>
class Paged {
 public:
  std::size_t size() const { return size_; }
  const T& operator[](std::size_t at) const { return (*page_of(at))[at % page_size]; }

  void grow(std::size_t size) {
    static const auto blank = [] {
      const auto directory = std::make_shared<Directory>();
      directory->fill(std::make_shared<Page>());
      return directory;
    }();
    size_ = std::max(size_, size);
    directories_.resize((size_ + directory_size - 1) / directory_size, blank);
  }

  // Threads may edit different directories at once, or different elements that were edited before.
  T& edit(std::size_t at) {
    Directory& directory = unshared(directories_[at / directory_size]);
    return unshared(directory[at % directory_size / page_size])[at % page_size];
  }

  std::vector<T> flat() const {
    std::vector<T> values;
    values.reserve(size_);
    for (std::size_t at = 0; at < size_; at += page_size)
      values.insert(values.end(), page_of(at)->begin(), page_of(at)->begin() + std::min(page_size, size_ - at));
    return values;
  }

  // Visits each place, of either array, on a page that the two do not share.
  template <class Visit>
  void for_each_unshared(const Paged& other, Visit visit) const {
    const std::size_t common = std::min(size_, other.size_);
    for (std::size_t at = 0; at < common;) {
      const bool shares_directory = directories_[at / directory_size] == other.directories_[at / directory_size];
      const std::size_t end = std::min(common, at + (shares_directory ? directory_size : page_size));
      if (page_of(at) == other.page_of(at)) at = end;
      for (; at < end; ++at) visit(at);
    }
    for (std::size_t at = common; at < std::max(size_, other.size_); ++at) visit(at);
  }

 private:
  using Page = std::array<T, page_size>;
  using Directory = std::array<std::shared_ptr<Page>, directory_size / page_size>;

  const std::shared_ptr<Page>& page_of(std::size_t at) const {
    return (*directories_[at / directory_size])[at % directory_size / page_size];
  }

  template <class Part>
  static Part& unshared(std::shared_ptr<Part>& part) {
    if (part.use_count() > 1) part = std::make_shared<Part>(*part);
    return *part;
  }

  std::vector<std::shared_ptr<Directory>> directories_;
  std::size_t size_ = 0;
};

}  // namespace nearkin
