export const byId = (id) => document.getElementById(id);

// A child that is a string becomes a text node. Nothing on this page is ever parsed as markup.
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}
