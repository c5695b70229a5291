// Data sets, and their way in and out as columns.
#include "bindings/python.hpp"
#include "models/holdout.hpp"

namespace nearkin {
namespace {

// A column that a batch need not have.
template <class T>
std::span<const T> optional_view(py::handle column) {
  return column.is_none() ? std::span<const T>() : view<T>(column);
}

Dataset applied(const Dataset& data, const py::list& batches, std::uint64_t position, unsigned threads,
                bool keeps_repeats) {
  std::vector<Batch> views;
  for (const py::handle batch : batches) {
    views.push_back({{batch.attr("user_ids").cast<Names>(), batch.attr("item_ids").cast<Names>()},
                     {view<Index>(batch.attr("users")), view<Index>(batch.attr("items"))},
                     view<std::uint8_t>(batch.attr("kinds")),
                     view<float>(batch.attr("values")),
                     view<std::int64_t>(batch.attr("times")),
                     batch.attr("type_names").cast<Names>(),
                     batch.attr("order_ids").cast<Names>(),
                     batch.attr("recommendation_ids").cast<Names>(),
                     optional_view<std::uint8_t>(batch.attr("types")),
                     optional_view<Index>(batch.attr("orders")),
                     optional_view<Index>(batch.attr("recommendations"))});
  }
  py::gil_scoped_release release;
  return data.applied(views, position, keeps_repeats, Workers(threads));
}

Dataset without_users(const Dataset& data, py::handle rows, py::handle accounts, std::uint64_t position,
                      unsigned threads) {
  const auto row_view = view<Index>(rows), account_view = view<Index>(accounts);
  py::gil_scoped_release release;
  return data.without_users(row_view, account_view, position, Workers(threads));
}

Dataset compacted(const Dataset& data, py::handle kept_users, py::handle kept_items) {
  const auto user_view = view<std::uint8_t>(kept_users), item_view = view<std::uint8_t>(kept_items);
  py::gil_scoped_release release;
  return data.compacted(user_view, item_view);
}

// The number of ratings and interactions that have a time, and that is `cutoff` or earlier.
std::size_t count_until(const Dataset& data, std::int64_t cutoff) {
  std::size_t count = 0;
  for (Index user = 0; user < data.ids(users).size(); ++user) {
    for (const Event& event : data.events_of(user))
      count += event.is_timed() && event.time <= cutoff && !event.is_removal();
  }
  return count;
}

// For each user: 0 if it has no event, -1 if it has a rating or an interaction, and else a positive digest of the times
// of its removals.
py::array lone_removals(const Dataset& data) {
  std::vector<std::int64_t> states(data.ids(users).size());
  {
    py::gil_scoped_release release;
    for (Index user = 0; user < states.size(); ++user) {
      const auto events = data.events_of(user);
      if (!std::ranges::all_of(events, &Event::is_removal)) {
        states[user] = -1;
        continue;
      }
      std::uint64_t sum = 0;
      for (const Event& event : events) sum += std::uint64_t(event.time);
      states[user] = events.empty() ? 0 : 1 + sum % (std::uint64_t{1} << 62);
    }
  }
  return give(std::move(states));
}

// For each item, whether an event of one of the chosen users names it.
py::array named_items(const Dataset& data, py::handle chosen_users) {
  const auto is_chosen = view<std::uint8_t>(chosen_users);
  std::vector<std::uint8_t> is_named(data.ids(items).size());
  {
    py::gil_scoped_release release;
    for (Index user = 0; user < std::min(is_chosen.size(), data.ids(users).size()); ++user) {
      if (!is_chosen[user]) continue;
      for (const Event& event : data.events_of(user)) is_named[event.item()] = true;
    }
  }
  return give(std::move(is_named));
}

// Each event's text, as its index among `names`.
struct TextColumn {
  std::vector<Index> indexes;
  Names names{""};

  void add(const EventTexts* texts, std::size_t event_count) {
    if (!texts) return indexes.resize(indexes.size() + event_count);
    const Index first = names.size();
    for (Index text = 0; text < texts->size(); ++text) names.push_back(texts->name(text));
    for (std::size_t at = 0; at < event_count; ++at)
      indexes.push_back(texts->of_event(at) == no_index ? 0 : first + texts->of_event(at));
  }
};

// Users' stored events, in the columns of a batch. An optional column is there only if the data set has values for it.
class EventColumns {
 public:
  explicit EventColumns(const Dataset& data) : data_(data) {}

  std::size_t size() const { return kinds_.size(); }

  void add(Index user) {
    const std::vector<Event> events = data_.events_of(user);
    for (const Event& event : events) {
      users_.push_back(user);
      items_.push_back(event.item());
      kinds_.push_back(std::uint8_t(event.kind()));
      values_.push_back(event.is_removal() ? 0 : event.value);
      times_.push_back(event.time);
      if (has_types()) types_.push_back(event.type());
    }
    if (data_.has_orders()) orders_.add(data_.orders_of(user), events.size());
    if (data_.has_recommendations()) recommendations_.add(data_.recommendations_of(user), events.size());
  }

  py::dict columns() && {
    py::dict columns(py::arg("users") = give(std::move(users_)), py::arg("items") = give(std::move(items_)),
                     py::arg("kinds") = give(std::move(kinds_)), py::arg("values") = give(std::move(values_)),
                     py::arg("times") = give(std::move(times_)));
    if (has_types()) columns["types"] = give(std::move(types_));
    if (data_.has_orders()) {
      columns["orders"] = give(std::move(orders_.indexes));
      columns["order_ids"] = orders_.names;
    }
    if (data_.has_recommendations()) {
      columns["recommendations"] = give(std::move(recommendations_.indexes));
      columns["recommendation_ids"] = recommendations_.names;
    }
    return columns;
  }

 private:
  bool has_types() const { return data_.types().names().size() > 1; }

  const Dataset& data_;
  std::vector<Index> users_, items_;
  std::vector<std::uint8_t> kinds_, types_;
  std::vector<float> values_;
  std::vector<std::int64_t> times_;
  TextColumn orders_, recommendations_;
};

// The events of the users from `user` on, until there are `limit`, and the user to go on from.
py::tuple events(const Dataset& data, Index user, std::size_t limit) {
  EventColumns found(data);
  {
    py::gil_scoped_release release;
    for (; user < data.ids(users).size() && found.size() < limit; ++user) found.add(user);
  }
  return py::make_tuple(std::move(found).columns(), user);
}

// Unknown users are passed over.
py::dict events_of(const Dataset& data, py::handle rows) {
  EventColumns found(data);
  for (const Index user : view<Index>(rows)) {
    if (user < data.ids(users).size()) found.add(user);
  }
  return std::move(found).columns();
}

// Each type's name, role and number of stored interactions.
auto types(const Dataset& data) {
  std::vector<std::tuple<std::string_view, Role, std::int64_t>> found;
  for (const std::string& name : data.types().names()) {
    const std::size_t type = found.size();
    found.emplace_back(name, data.types().role_of_group(Event::first_type + type), data.totals().events_by_type[type]);
  }
  return found;
}

// Each merged visitor, and its account.
py::tuple aliases(const Dataset& data) {
  std::vector<Index> visitors, accounts;
  for (Index user = 0; user < data.ids(users).size(); ++user) {
    if (data.ids(users).account(user) == no_index) continue;
    visitors.push_back(user);
    accounts.push_back(data.ids(users).account(user));
  }
  return py::make_tuple(give(std::move(visitors)), give(std::move(accounts)));
}

// Empty for an index that no id has.
Names names_at(const Dataset& data, Side side, py::handle indexes) {
  const Ids& ids = data.ids(side);
  Names names;
  for (const Index index : view<Index>(indexes))
    names.push_back(index < ids.size() ? std::string_view(ids.name(index)) : "");
  return names;
}

// One side's pairs as compressed rows, each row's ratings before its interactions.
py::tuple pairs(const Dataset& data, Side side, bool ratings_only) {
  std::vector<std::int64_t> starts{0};
  std::vector<Index> indexes;
  std::vector<float> values;
  {
    py::gil_scoped_release release;
    indexes.reserve(data.totals().ratings + (ratings_only ? 0 : data.totals().interactions));
    values.reserve(indexes.capacity());
    for (Index row = 0; row < data.ids(side).size(); ++row) {
      const Profile& profile = data.profiles(side)[row];
      for (const Entry& entry : ratings_only ? profile.ratings() : profile.all()) {
        indexes.push_back(entry.index);
        values.push_back(entry.value);
      }
      starts.push_back(indexes.size());
    }
  }
  return py::make_tuple(give(std::move(starts)), give(std::move(indexes)), give(std::move(values)));
}

py::tuple held_out(const Dataset& data, double share, std::size_t most_users, double by_time, unsigned threads,
                   double newcomers) {
  Holdout held;
  {
    py::gil_scoped_release release;
    held = hold_out(data, {share, most_users, by_time, newcomers}, Workers(threads));
  }
  return py::make_tuple(std::move(held.rest), give(std::move(held.users)), give(std::move(held.items)),
                        give(std::move(held.values)), give(std::move(held.is_rating)));
}

py::array stamps(const Dataset& data, Side side) {
  std::vector<std::uint64_t> found(data.ids(side).size());
  {
    py::gil_scoped_release release;
    for (std::size_t row = 0; row < found.size(); ++row) found[row] = data.profiles(side)[row].changed;
  }
  return give(std::move(found));
}

// The share of the users who have changed after `position`, judged by a sample.
double share_changed(const Dataset& data, std::uint64_t position) {
  constexpr std::size_t sample_size = 1024;
  const std::size_t size = data.ids(users).size(), count = std::min(size, sample_size);
  std::size_t changed = 0;
  for (std::size_t at = 0; at < count; ++at) changed += data.profiles(users)[at * size / count].changed > position;
  return count ? double(changed) / count : 0;
}

// The ids in use that sort nearest to `name`.
Names nearest(const Dataset& data, Side side, std::string_view name, std::size_t count) {
  const Ids& ids = data.ids(side);
  Names found;
  for (std::size_t rank = std::max<Index>(ids.place(name), 1) - 1; rank < ids.size() && found.size() < count; ++rank) {
    if (data.degree(side, ids.sorted()[rank]) > 0) found.push_back(ids.name(ids.sorted()[rank]));
  }
  return found;
}

// The users, items and values of the pairs beyond the usual range, and whether each is a rating.
py::tuple outliers(const Dataset& data) {
  std::vector<Index> their_users, their_items;
  std::vector<float> values;
  std::vector<std::uint8_t> is_rating;
  for (const auto& [user, pair] : data.outliers()) {
    their_users.push_back(user);
    their_items.push_back(pair.item);
    values.push_back(pair.value);
    is_rating.push_back(pair.state == Pair::rated);
  }
  return py::make_tuple(give(std::move(their_users)), give(std::move(their_items)), give(std::move(values)),
                        give(std::move(is_rating)));
}

// The sum of the squares of each item's values.
py::array item_squares(const Dataset& data, py::handle indexes) {
  std::vector<double> squares;
  for (const Index item : view<Index>(indexes))
    squares.push_back(item < data.ids(items).size() ? data.profiles(items)[item].of_all.squares : 0);
  return give(std::move(squares));
}

const Binding dataset_binding([](py::module_& module) {
  py::native_enum<Role>(module, "Role", "enum.Enum")
      .value("goal", Role::goal)
      .value("intent", Role::intent)
      .value("view", Role::view)
      .value("impression", Role::impression)
      .value("dislike", Role::dislike)
      .value("undo", Role::undo)
      .value("ignore", Role::ignore)
      .finalize();
  py::classh<UsualRange>(module, "UsualRange")
      .def_readonly("lowest_rating", &UsualRange::lowest_rating)
      .def_readonly("highest_rating", &UsualRange::highest_rating)
      .def_readonly("scale_low", &UsualRange::scale_low)
      .def_readonly("scale_high", &UsualRange::scale_high)
      .def_readonly("strongest_interaction", &UsualRange::strongest_interaction)
      .def_readonly("has_outliers", &UsualRange::has_outliers);
  py::classh<Dataset>(module, "Dataset", FreedWithoutGil())
      .def(py::init<>())
      .def("applied", &applied, py::arg(), py::arg(), py::arg(), py::arg("keeps_repeats") = true)
      .def("with_type", &Dataset::with_type)
      .def(
          "clipped", [](const Dataset& data) { return data.clipped(Workers(1)); }, Release())
      .def("types", &types)
      .def("events_with_role", [](const Dataset& data, Role role) { return data.totals().events(role); })
      .def_property_readonly("has_orders", &Dataset::has_orders)
      .def_property_readonly("has_recommendations", &Dataset::has_recommendations)
      .def("without_users", &without_users)
      .def(
          "expired",
          [](const Dataset& data, std::int64_t cutoff, bool keeps_removals, std::uint64_t position, unsigned threads) {
            return data.expired(cutoff, keeps_removals, position, Workers(threads));
          },
          Release())
      .def("compacted", &compacted)
      .def("count_until", &count_until, Release())
      .def("lone_removals", &lone_removals)
      .def("named_items", &named_items)
      .def("events", &events)
      .def("events_of", &events_of)
      .def("aliases", &aliases)
      .def("names_at", &names_at)
      .def("blank_ranks", [](const Dataset& data) { return give(data.ids(users).blank_ranks()); })
      .def("with_blank_ranks",
           [](const Dataset& data, py::handle ranks) { return data.with_blank_ranks(view<Index>(ranks)); })
      .def("pairs", &pairs)
      .def("held_out", &held_out, py::arg(), py::arg(), py::arg(), py::arg(), py::arg("newcomers") = 0)
      .def("nearest", &nearest)
      .def("find",
           [](const Dataset& data, Side side, const Names& names) {
             std::vector<Index> indexes;
             for (const auto name : names) indexes.push_back(data.ids(side).find(name));
             return give(std::move(indexes));
           })
      .def("ranks", [](const Dataset& data,
                       Side side) { return Array<Index>(data.ids(side).size(), data.ids(side).ranks().data()); })
      .def("restamped", [](const Dataset& data, Side side,
                           py::handle changed) { return data.restamped(side, view<std::uint64_t>(changed)); })
      .def("stamps", &stamps)
      .def("share_changed", &share_changed)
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
      .def("outliers", &outliers)
      .def("item_squares", &item_squares)
      .def_property_readonly("usual_range", [](const Dataset& data) { return data.totals().usual_range(); })
      .def_property_readonly("varied_ratings", [](const Dataset& data) { return data.totals().varied_ratings; })
      .def_property_readonly("mean", [](const Dataset& data) { return data.totals().mean(); })
      .def_property_readonly("spread", [](const Dataset& data) { return data.totals().spread(); });
});

}  // namespace
}  // namespace nearkin
