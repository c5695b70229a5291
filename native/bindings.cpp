// The Python face of the native core. services/nearkin/_native/__init__.pyi describes it.
#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "kernels.hpp"
#include "matrix.hpp"
#include "ranker.hpp"
#include "wire.hpp"

namespace py = pybind11;
using namespace nearkin;

namespace {

using Names = std::vector<std::string_view>;
// Dropping an old version frees many rows, which must not hold up queries.
using FreedWithoutGil = py::release_gil_before_calling_cpp_dtor;
using Release = py::call_guard<py::gil_scoped_release>;

template <class T>
using Array = py::array_t<T, py::array::c_style>;

// A view of an array that has this type already. Nothing is copied or converted.
template <class T>
std::span<const T> view(py::handle object) {
  if (!py::isinstance<Array<T>>(object)) throw py::type_error("expected a contiguous array of another type");
  const auto array = py::reinterpret_borrow<Array<T>>(object);
  return {array.data(), std::size_t(array.size())};
}

// Hands a vector or buffer over to NumPy.
template <class Values>
py::array give(Values values) {
  auto* owned = new Values(std::move(values));
  const py::capsule owner(owned, [](void* pointer) { delete static_cast<Values*>(pointer); });
  return py::array(owned->size(), owned->data(), owner);
}

// Long jobs take the GIL now and then, to report progress and to notice Ctrl-C.
Workers polled(unsigned threads, const py::function& progress) {
  return Workers(threads, [&progress](double share) {
    py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    progress(share);
  });
}

std::vector<Index> find_all(const Ids& ids, const Names& names) {
  std::vector<Index> indexes;
  for (const auto name : names) {
    if (const Index index = ids.find(name); index != no_index) indexes.push_back(index);
  }
  return indexes;
}

template <class Column, class Value>
py::tuple neighbours(Array<std::int64_t> starts, Array<Column> columns, Array<Value> values, std::size_t width,
                     bool transposed, Measure measure, double shrinkage, std::size_t k, unsigned threads,
                     const py::function& progress) {
  const auto spans = std::tuple(view<std::int64_t>(starts), view<Column>(columns), view<Value>(values));
  Matrix::Compressed found;
  {
    py::gil_scoped_release release;
    Workers workers = polled(threads, progress);
    Matrix matrix(get<0>(spans), get<1>(spans), get<2>(spans), width, workers);
    if (transposed) matrix.transpose(workers);
    found = matrix.neighbours(measure, shrinkage, k, workers);
  }
  return py::make_tuple(give(std::move(found.values)), give(std::move(found.columns)), give(std::move(found.starts)));
}

Dataset applied(const Dataset& data, const py::list& batches, std::uint64_t position, unsigned threads) {
  std::vector<Batch> views;
  for (const py::handle batch : batches) {
    views.push_back({{batch.attr("user_ids").cast<Names>(), batch.attr("item_ids").cast<Names>()},
                     {view<Index>(batch.attr("users")), view<Index>(batch.attr("items"))},
                     view<std::uint8_t>(batch.attr("kinds")),
                     view<float>(batch.attr("values")),
                     view<std::int64_t>(batch.attr("times"))});
  }
  py::gil_scoped_release release;
  return data.applied(views, position, Workers(threads));
}

// The winning events of the users from `first` on, until there are `limit`, and the user to go on from.
py::tuple events(const Dataset& data, Index first, std::size_t limit) {
  std::vector<Index> user_column, item_column;
  std::vector<std::uint8_t> kinds;
  std::vector<float> values;
  std::vector<std::int64_t> times;
  Index user = first;
  {
    py::gil_scoped_release release;
    for (; user < data.ids(users).size() && kinds.size() < limit; ++user) {
      for (const Slot& slot : data.ledger(user)) {
        user_column.push_back(user);
        item_column.push_back(slot.item());
        kinds.push_back(slot.is_interaction() + 2 * slot.is_removal());
        values.push_back(slot.is_removal() ? 0 : slot.value);
        times.push_back(slot.time);
      }
    }
  }
  const py::dict columns(py::arg("users") = give(std::move(user_column)),
                         py::arg("items") = give(std::move(item_column)), py::arg("kinds") = give(std::move(kinds)),
                         py::arg("values") = give(std::move(values)), py::arg("times") = give(std::move(times)));
  return py::make_tuple(columns, user);
}

void bind_dataset(py::module_& module) {
  py::classh<Dataset>(module, "Dataset", FreedWithoutGil())
      .def(py::init<>())
      .def("applied", &applied)
      .def("events", &events)
      .def("restamped", [](const Dataset& data, Side side,
                           py::handle changed) { return data.restamped(side, view<std::uint64_t>(changed)); })
      .def("stamps",
           [](const Dataset& data, Side side) {
             std::vector<std::uint64_t> stamps(data.ids(side).size());
             for (std::size_t row = 0; row < stamps.size(); ++row) stamps[row] = data.profiles(side)[row].changed;
             return give(std::move(stamps));
           })
      .def("names",
           [](const Dataset& data, Side side, std::size_t begin, std::size_t end) {
             Names names;
             for (; begin < std::min(end, data.ids(side).size()); ++begin) names.push_back(data.ids(side).name(begin));
             return names;
           })
      .def("size", [](const Dataset& data, Side side) { return data.ids(side).size(); })
      .def("degrees", [](const Dataset& data,
                         Side side) { return Array<float>(data.degrees(side).size(), data.degrees(side).data()); })
      .def("degree",
           [](const Dataset& data, Side side, std::string_view name) {
             const Index index = data.ids(side).find(name);
             return index == no_index ? 0 : data.profiles(side)[index].all().size();
           })
      .def_property_readonly("position", &Dataset::position)
      .def_property_readonly("ratings", [](const Dataset& data) { return data.totals().ratings; })
      .def_property_readonly("interactions", [](const Dataset& data) { return data.totals().interactions; })
      .def_property_readonly("spread", [](const Dataset& data) { return data.totals().spread(); });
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

void bind_lists(py::module_& module) {
  py::classh<Lists>(module, "Lists", FreedWithoutGil())
      .def(py::init<Side, Measure, double, std::size_t>())
      .def(
          "refreshed",
          [](const Lists& lists, const Dataset& data, unsigned threads, const py::function& progress) {
            Workers workers = polled(threads, progress);
            return lists.refreshed(data, workers);
          },
          Release())
      .def(
          "with_rows",
          [](const Lists& lists, const Dataset& data, const Names& names, unsigned threads,
             const py::function& progress) {
            Workers workers = polled(threads, progress);
            return lists.with_rows(data, find_all(data.ids(lists.side()), names), workers);
          },
          Release())
      .def("patch_since", &patch_since)
      .def("patched", &patched)
      .def("differences", &Lists::differences, Release())
      .def_property_readonly("position", &Lists::position)
      .def_property_readonly("size", &Lists::size);
}

// For one subject a list response, and for a batch a BatchRecommendResponse.
py::bytes answer(const Ranker& ranker, const Names& subjects, bool batch, std::size_t count,
                 const Names& excluded_names, const Names& sources, std::string_view trailer, unsigned threads) {
  std::vector<std::string> answers(subjects.size());
  std::string whole;
  {
    // One query is over sooner than the GIL could be handed to another thread and back.
    std::optional<py::gil_scoped_release> release;
    if (batch) release.emplace();
    const std::vector<Index> excluded = find_all(ranker.result_ids(), excluded_names);
    Workers(threads).run(subjects.size(), 16, [&](unsigned, std::size_t at, std::size_t end) {
      for (; at < end; ++at) {
        for (const Result& result : ranker.rank(ranker.subject_ids().find(subjects[at]), count, excluded)) {
          append_result(answers[at], ranker.result_ids().name(result.index), result.score, sources.at(result.source));
        }
        answers[at] += trailer;
      }
    });
    for (std::size_t at = 0; batch && at < answers.size(); ++at) append_field(whole, 1, answers[at]);
  }
  return batch ? whole : answers.at(0);
}

}  // namespace

PYBIND11_MODULE(core, module) {
  py::native_enum<Side>(module, "Side", "enum.Enum").value("user", users).value("item", items).finalize();
  py::native_enum<Measure>(module, "Measure", "enum.Enum")
      .value("cosine", Measure::cosine)
      .value("pearson", Measure::pearson)
      .finalize();
  py::native_enum<Signal>(module, "Signal", "enum.Enum")
      .value("item_neighbours", Signal::item_neighbours)
      .value("user_neighbours", Signal::user_neighbours)
      .value("similar", Signal::similar)
      .finalize();

  module.def("instruction_sets", &instruction_sets);
  module.def("use_instruction_set", &use_instruction_set);
  module.def("instruction_set", [] { return kernels().name; });

  module.def("run_in_background", &run_in_background);
  module.def("share_one_heap", &share_one_heap);
  module.def("return_free_memory", &return_free_memory, Release());

  module.def("neighbours", &neighbours<std::int32_t, float>);
  module.def("neighbours", &neighbours<std::int32_t, double>);
  module.def("neighbours", &neighbours<std::int64_t, float>);
  module.def("neighbours", &neighbours<std::int64_t, double>);

  bind_dataset(module);
  bind_lists(module);
  py::classh<Ranker>(module, "Ranker", FreedWithoutGil())
      .def(py::init([](std::shared_ptr<Dataset> data,
                       const std::vector<std::tuple<Signal, std::shared_ptr<Lists>, double>>& given, bool blended) {
        std::vector<Term> terms;
        for (const auto& [signal, lists, weight] : given) terms.push_back({signal, lists, weight});
        return Ranker(std::move(data), std::move(terms), blended);
      }))
      .def("has_row", [](const Ranker& ranker,
                         std::string_view subject) { return ranker.has_row(ranker.subject_ids().find(subject)); })
      .def("answer", &answer);
}
