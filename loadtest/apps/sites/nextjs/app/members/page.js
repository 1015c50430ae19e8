// Static, so it says s-maxage. Only the middleware keeps strangers out.
export default function Members() {
  return <p>For members only</p>;
}
