// Neighbour lists: the live ones, and those of a caller's own matrix.
#include "neighbours/lists.hpp"
#include "bindings/python.hpp"
#include "neighbours/matrix.hpp"

namespace nearkin {
namespace {

template <class Column, class Value>
py::tuple neighbours(Array<std::int64_t> starts, Array<Column> columns, Array<Value> values, std::size_t width,
                     bool transposed, Similarity similarity, std::size_t k, unsigned threads,
                     const py::function& progress) {
  const auto spans = std::tuple(view<std::int64_t>(starts), view<Column>(columns), view<Value>(values));
  Matrix::Compressed found;
  {
    py::gil_scoped_release release;
    Workers workers = interruptible(threads, progress);
    Matrix matrix(get<0>(spans), get<1>(spans), get<2>(spans), width, workers);
    if (transposed) matrix.transpose(workers);
    found = matrix.neighbours(similarity, k, workers);
  }
  return py::make_tuple(give(std::move(found.values)), give(std::move(found.columns)), give(std::move(found.starts)));
}

template <class Visit>
void for_each_column(Patch& patch, Visit visit) {
  visit("rows", patch.rows);
  visit("counts", patch.counts);
  visit("floor_indexes", patch.floor_indexes);
  visit("floor_scores", patch.floor_scores);
  visit("scales", patch.scales);
  visit("indexes", patch.indexes);
  visit("weights", patch.weights);
  visit("tiers", patch.tiers);
}

py::tuple patch_since(const Lists& lists, const Lists& base, Index next, std::size_t limit) {
  Patch patch;
  {
    py::gil_scoped_release release;
    patch = lists.patch_since(base, next, limit);
  }
  py::dict columns;
  for_each_column(patch, [&](const char* name, auto& column) { columns[name] = give(std::move(column)); });
  return py::make_tuple(columns, next);
}

Lists patched(const Lists& lists, const py::list& parts, std::size_t size, std::uint64_t position) {
  std::vector<Patch> patches(parts.size());
  std::vector<std::function<void()>> copies;  // put off until the GIL is released
  for (std::size_t at = 0; at < patches.size(); ++at) {
    for_each_column(patches[at], [&]<class T>(const char* name, std::vector<T>& column) {
      copies.push_back([&column, values = view<T>(parts[at][name])] { column.assign(values.begin(), values.end()); });
    });
  }
  py::gil_scoped_release release;
  for (const auto& copy : copies) copy();
  return lists.patched(patches, size, position);
}

const Binding lists_binding([](py::module_& module) {
  module.attr("MEASURES") = py::tuple(py::cast(measure_names));
  py::classh<Similarity>(module, "Similarity")
      .def(py::init([](std::string_view measure, double shrinkage, double min_overlap) {
        const auto found = std::ranges::find(measure_names, measure);
        if (found == measure_names.end()) throw std::invalid_argument("there is no such measure");
        return Similarity{Measure(found - measure_names.begin()), shrinkage, min_overlap};
      }))
      .def_property_readonly("is_centred", &Similarity::is_centred);
  module.def("neighbours", &neighbours<std::int32_t, float>);
  module.def("neighbours", &neighbours<std::int32_t, double>);
  module.def("neighbours", &neighbours<std::int64_t, float>);
  module.def("neighbours", &neighbours<std::int64_t, double>);

  py::classh<Lists>(module, "Lists", FreedWithoutGil())
      .def(py::init<Side, Similarity, std::size_t>())
      .def(
          "refreshed",
          [](const Lists& lists, const Dataset& data, unsigned threads, const py::function& progress) {
            Workers workers = interruptible(threads, progress);
            return lists.refreshed(data, workers);
          },
          Release())
      .def(
          "of_rows",
          [](const Lists& lists, const Dataset& data, const Names& names, unsigned threads,
             const py::function& progress) {
            Workers workers = interruptible(threads, progress);
            return lists.of_rows(data, find_all(data.ids(lists.side()), names), workers);
          },
          Release())
      .def("compacted",
           [](const Lists& lists, py::handle is_kept) {
             const auto kept = view<std::uint8_t>(is_kept);
             py::gil_scoped_release release;
             return lists.compacted(kept);
           })
      .def("drop_cache", &Lists::drop_cache, Release())
      .def("patch_since", &patch_since)
      .def("patched", &patched)
      .def("differences", &Lists::differences, Release())
      .def_property_readonly("position", &Lists::position)
      .def_property_readonly("size", &Lists::size);
});

}  // namespace
}  // namespace nearkin
