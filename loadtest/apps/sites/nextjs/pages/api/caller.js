export default function caller(request, response) {
  response.json({ caller: request.headers['x-caller'] });
}
