// Ranking, the signals that read live data, and what a query is made of.
#include <numeric>

#include "bindings/named_scorer.hpp"
#include "bindings/python.hpp"
#include "models/signals/neighbours.hpp"
#include "models/signals/trending.hpp"
#include "scoring/placement.hpp"

namespace nearkin {
namespace {

// Makes the results of one call, as tuples of the type nearkin.Result.
class ResultWriter {
 public:
  ResultWriter(const NamedScorer& owner, py::handle type)
      : owner_(owner), type_(reinterpret_cast<PyTypeObject*>(type.ptr())), sources_(owner.sources.size()) {
    if (!PyType_Check(type_) || !PyType_IsSubtype(type_, &PyTuple_Type)) throw py::type_error("expected a named tuple");
  }

  py::list list_of(std::span<const Result> results) {
    py::list list(results.size());
    for (std::size_t at = 0; const Result& result : results) {
      py::object fields[] = {id(result.index), py::float_(result.score), source(result.source), title(result.index),
                             py::none(),       explanation(result)};
      PyObject* tuple = type_->tp_alloc(type_, std::size(fields));
      if (!tuple) throw py::error_already_set();
      for (std::size_t field = 0; field < std::size(fields); ++field)
        PyTuple_SET_ITEM(tuple, field, fields[field].release().ptr());
      // It can be in no cycle, and the collector would otherwise visit each of a large batch many times.
      if (result.shares.empty()) PyObject_GC_UnTrack(tuple);
      PyList_SET_ITEM(list.ptr(), at++, tuple);
    }
    return list;
  }

 private:
  py::object id(Index index) const { return py::str(owner_.scorer.result_ids().name(index)); }

  py::object source(std::size_t signal) {
    if (!sources_[signal]) sources_[signal] = py::str(owner_.sources[signal]);
    return sources_[signal];
  }

  // A long title is made once, or a batch could take gigabytes.
  py::object title(Index index) {
    const ItemRecord* record = owner_.scorer.record(index);
    if (!record || record->title.size() < 256) return py::str(record ? std::string_view(record->title) : "");
    py::object& known = long_titles_[index];
    if (!known) known = py::str(record->title);
    return known;
  }

  // The shares of the signals, and those of history items. Each is a name, a score and perhaps a title.
  py::object explanation(const Result& result) {
    if (result.shares.empty()) return py::none();
    std::vector<std::size_t> order(result.shares.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](std::size_t at) { return result.shares[at]; });
    py::list signals, history;
    for (const std::size_t at : order) {
      if (result.shares[at] != 0 || at == result.source) signals.append(py::make_tuple(source(at), result.shares[at]));
    }
    for (const auto& [item, score] : result.causes) history.append(py::make_tuple(id(item), score, title(item)));
    return py::make_tuple(signals, history);
  }

  const NamedScorer& owner_;
  PyTypeObject* type_;
  std::vector<py::object> sources_;
  std::unordered_map<Index, py::object> long_titles_;
};

// Most queries have none, and pybind11 takes a slow path to turn None into a pointer.
const Placement* placement_in(py::handle given) { return given.is_none() ? nullptr : given.cast<const Placement*>(); }

Ranking rank_one(const Scorer& scorer, std::string_view subject, const Request& request, const Placement* placement) {
  if (placement) return placement->rank(scorer, subject, request);
  return scorer.rank(scorer.subject_ids().find(subject), request);
}

// Keeps the GIL, since this is over sooner than the GIL could be handed to another thread and back.
// Gives None if a longer list of neighbours would give a better answer.
py::object rank_quickly(const NamedScorer& self, std::string_view subject, const NamedRequest& request,
                        py::handle placement, py::handle type) {
  const Ranking ranking = rank_one(self.scorer, subject, self.indexed(request), placement_in(placement));
  return ranking.is_cut_short ? py::none() : py::object(ResultWriter(self, type).list_of(ranking.results));
}

py::list rank_all(const NamedScorer& self, const Names& subjects, const NamedRequest& named, py::handle given,
                  py::handle type) {
  const Placement* placement = placement_in(given);
  std::vector<std::vector<Result>> found(subjects.size());
  {
    py::gil_scoped_release release;
    const Request request = self.indexed(named);
    interruptible(self.threads).run(subjects.size(), 8, [&](unsigned, std::size_t at, std::size_t end) {
      for (; at < end; ++at) found[at] = rank_one(self.scorer, subjects[at], request, placement).results;
    });
  }
  ResultWriter writer(self, type);
  py::list lists;
  for (const auto& results : found) lists.append(writer.list_of(results));
  return lists;
}

const Binding scorer_binding([](py::module_& module) {
  py::classh<ItemNeighbours, Signal>(module, "ItemNeighbours", FreedWithoutGil())
      .def(py::init<std::shared_ptr<Dataset>, std::shared_ptr<Lists>, Preference, const std::vector<Index>&,
                    std::size_t>());
  py::classh<UserNeighbours, Signal>(module, "UserNeighbours", FreedWithoutGil())
      .def(py::init<std::shared_ptr<Dataset>, std::shared_ptr<Lists>, Preference, std::size_t>())
      .def(py::init<std::shared_ptr<Dataset>, Similarity, Preference, std::size_t>());
  py::classh<Similar, Signal>(module, "Similar", FreedWithoutGil())
      .def(py::init<std::shared_ptr<Dataset>, std::shared_ptr<Lists>>());
  py::classh<TrustedSimilar, Signal>(module, "TrustedSimilar", FreedWithoutGil())
      .def(py::init<std::shared_ptr<Dataset>, std::shared_ptr<Lists>, std::size_t>());
  py::classh<ForThinItems, Signal>(module, "ForThinItems", FreedWithoutGil())
      .def(py::init<std::shared_ptr<Dataset>, std::shared_ptr<Signal>>());
  py::classh<Trending, Signal>(module, "Trending").def(py::init([](const Dataset& data, double days) {
    py::gil_scoped_release release;
    return Trending(data, days);
  }));

  py::native_enum<Mix>(module, "Mix", "enum.Enum")
      .value("single", Mix::single)
      .value("sum", Mix::sum)
      .value("fixed_blend", Mix::fixed_blend)
      .value("default_blend", Mix::default_blend)
      .finalize();
  py::classh<ResultWeights>(module, "ResultWeights", FreedWithoutGil())
      .def(py::init([](const Dataset& data, std::shared_ptr<ItemRecords> records, Preference preference,
                       std::shared_ptr<FeatureModels> models, const ResultWeights* earlier) {
        return without_gil([&] { return ResultWeights(data, records, preference, models, earlier); });
      }))
      .def_readonly("cold_items", &ResultWeights::cold_items);
  using NamedSignal = std::tuple<std::string, std::shared_ptr<Signal>, double, std::shared_ptr<Mask>>;
  py::classh<NamedScorer>(module, "Scorer", FreedWithoutGil())
      .def(py::init([](std::shared_ptr<Dataset> data, std::shared_ptr<ItemRecords> records,
                       const std::vector<NamedSignal>& given, Mix mix, std::optional<Side> similar,
                       Preference preference, std::shared_ptr<Ranker> ranker, std::shared_ptr<ResultWeights> weights,
                       unsigned threads) {
        std::vector<WeightedSignal> signals;
        std::vector<std::string> sources;
        for (const auto& [name, signal, weight, cold_items] : given) {
          signals.push_back({signal, weight, cold_items});
          sources.push_back(name);
        }
        sources.push_back("popular");
        sources.insert(sources.end(), placed_sources.begin(), placed_sources.end());
        return NamedScorer{Scorer(data, records, std::move(signals), mix, similar, preference, ranker, weights),
                           sources, threads};
      }))
      .def("rank_quickly", &rank_quickly)
      .def("rank_all", &rank_all);
});

}  // namespace
}  // namespace nearkin
