@include('corner')
<form method="post">@csrf</form>
