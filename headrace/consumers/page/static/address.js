// What the reader has chosen lives in the address, so a link, a reload and Back all show it.

const query = () => new URLSearchParams(location.search);

export const address = {
  get: (name) => query().get(name),

  /** Set each name to a value, a list or null, and perhaps the section that the address opens at. */
  choose(changes, section) {
    const url = new URL(location);
    for (const [name, values] of Object.entries(changes)) {
      url.searchParams.delete(name);
      for (const value of [values ?? []].flat()) url.searchParams.append(name, value);
    }
    url.hash = section ?? url.hash;
    if (url.href !== location.href) history.pushState(null, "", url);
    dispatchEvent(new PopStateEvent("popstate"));
  },

  /** The values of a name, with the methods of a `Set`. */
  members: (name) => ({
    has: (value) => query().getAll(name).includes(value),
    add: (value) => address.choose({ [name]: [...query().getAll(name), value] }),
    delete: (value) => address.choose({ [name]: query().getAll(name).filter((v) => v !== value) }),
  }),

  onChange: (listener) => addEventListener("popstate", listener),

  /** A browser looks for the section once, before the page has drawn it. */
  scroll: () => document.getElementById(location.hash.slice(1))?.scrollIntoView(),
};

/** The id of a task's section. */
export const sectionOf = (task) => `task-${encodeURIComponent(task.table)}`;
